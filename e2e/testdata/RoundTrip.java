import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Moves messages between JSON and partition 0 of topics, with Kafka's Java client.
 *
 * <pre>
 * RoundTrip produce BROKER TOPIC=CODEC...   sends the array on standard input to each topic
 * RoundTrip consume BROKER TOPIC...         prints each topic's messages, one a line
 * </pre>
 */
public class RoundTrip {
    /** The shape that kcat -J prints. Headers are keys and values in turn. */
    public record Message(String topic, long ts, String key, String payload, List<String> headers) {}

    static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] args) throws Exception {
        List<String> topics = Arrays.asList(args).subList(2, args.length);
        if (args[0].equals("consume")) {
            consume(args[1], topics);
            return;
        }
        Message[] messages = JSON.readValue(System.in, Message[].class);
        for (String topic : topics) {
            String[] nameAndCodec = topic.split("=");
            produce(args[1], nameAndCodec[0], nameAndCodec[1], messages);
        }
    }

    static void produce(String broker, String topic, String codec, Message[] messages) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", broker, "compression.type", codec);
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            var sends = new ArrayList<Future<?>>();
            for (Message m : messages) {
                var record = new ProducerRecord<>(topic, 0, m.ts(), m.key(), m.payload());
                for (int i = 0; i < m.headers().size(); i += 2) {
                    String value = m.headers().get(i + 1);
                    record.headers().add(m.headers().get(i), value == null ? null : value.getBytes(UTF_8));
                }
                sends.add(producer.send(record));
            }
            for (var send : sends) {
                send.get();
            }
        }
    }

    static void consume(String broker, List<String> topics) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", broker, "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            var partitions = topics.stream().map(topic -> new TopicPartition(topic, 0)).toList();
            consumer.assign(partitions);
            var ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    var headers = new ArrayList<String>();
                    for (var header : record.headers()) {
                        headers.add(header.key());
                        headers.add(header.value() == null ? null : new String(header.value(), UTF_8));
                    }
                    var message = new Message(record.topic(), record.timestamp(), record.key(), record.value(), headers);
                    System.out.println(JSON.writeValueAsString(message));
                }
            }
        }
    }
}
