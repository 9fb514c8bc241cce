import java.io.FileReader;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Secured TOPIC PROPERTIES-FILE...
 *
 * <p>For each pair, connects as the file says, adds "java" to the topic's partition 0, and prints its values.
 */
public class Secured {
    public static void main(String[] args) throws Exception {
        for (int i = 0; i < args.length; i += 2) {
            var config = new Properties();
            try (var file = new FileReader(args[i + 1])) {
                config.load(file);
            }
            long last;
            try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
                last = producer.send(new ProducerRecord<>(args[i], 0, null, "java")).get().offset();
            }
            config.put("auto.offset.reset", "earliest");
            config.put("fetch.max.wait.ms", "10");
            try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
                var partition = new TopicPartition(args[i], 0);
                consumer.assign(List.of(partition));
                while (consumer.position(partition) <= last) {
                    consumer.poll(Duration.ofSeconds(1)).forEach(record -> System.out.println(record.value()));
                }
            }
        }
    }
}
