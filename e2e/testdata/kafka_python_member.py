"""A member of a group, as groups_test.go describes one. Arguments: BROKER GROUP TOPIC."""

import signal
import sys
import threading

from kafka import KafkaConsumer

broker, group, topic = sys.argv[1:4]
stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())

consumer = KafkaConsumer(
    topic,
    bootstrap_servers=broker,
    group_id=group,
    auto_offset_reset="earliest",
    enable_auto_commit=False,
    heartbeat_interval_ms=200,
)
# If it learns of the topic only after joining, kafka-python 3.0 joins again, and never finishes
# that join if a poll times out during it. The same happens against Kafka.
consumer.partitions_for_topic(topic)
while not stopping.is_set():
    polled = consumer.poll(timeout_ms=100)
    for messages in polled.values():
        for message in messages:
            print(message.value.decode())
    if polled:
        consumer.commit()
consumer.close()
