"""A member of a group, as groups_test.go describes one. Arguments: BROKER GROUP TOPIC PROTOCOL."""

import signal
import sys
import threading

from confluent_kafka import Consumer, KafkaException

broker, group, topic, protocol = sys.argv[1:]
stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())

config = {
    "bootstrap.servers": broker,
    "group.id": group,
    "group.protocol": protocol,
    "auto.offset.reset": "earliest",
    "enable.auto.commit": False,
}
if protocol == "classic":
    config["heartbeat.interval.ms"] = 200
consumer = Consumer(config)
consumer.subscribe([topic])
while not stopping.is_set():
    messages = consumer.consume(500, timeout=0.1)
    for message in messages:
        if message.error():
            raise KafkaException(message.error())
        print(message.value().decode())
    if messages:
        consumer.commit(asynchronous=False)
consumer.close()
