import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Worker BROKER TOPIC reads a topic in the share groups "implicit" and then "explicit", until it has had the
 * value "end". It prints the group, value and delivery count of each record. In the second group, a value
 * says what to do with its record.
 */
public class Worker {
    public static void main(String[] args) {
        work(args[0], args[1], "implicit");
        work(args[0], args[1], "explicit");
    }

    static void work(String broker, String topic, String mode) {
        var config = Map.<String, Object>of("bootstrap.servers", broker, "group.id", mode, "share.acknowledgement.mode", mode);
        try (var consumer = new KafkaShareConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            boolean ended = false, renewed = false;
            int open = 0; // records that are to come again
            while (!ended || open > 0) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    short count = record.deliveryCount().orElseThrow();
                    System.out.println(mode + " " + record.value() + " " + count);
                    ended |= record.value().equals("end");
                    if (mode.equals("implicit")) {
                        continue;
                    }
                    var verdict = switch (record.value()) {
                        case "reject" -> AcknowledgeType.REJECT;
                        case "release" -> count == 1 ? AcknowledgeType.RELEASE : AcknowledgeType.ACCEPT;
                        case "renew" -> renewed ? AcknowledgeType.ACCEPT : AcknowledgeType.RENEW;
                        default -> AcknowledgeType.ACCEPT;
                    };
                    renewed |= verdict == AcknowledgeType.RENEW;
                    if (verdict == AcknowledgeType.RELEASE || verdict == AcknowledgeType.RENEW) {
                        open++;
                    } else if (record.value().equals("release") || record.value().equals("renew")) {
                        open--;
                    }
                    consumer.acknowledge(record, verdict);
                }
                consumer.commitSync().values().forEach(failure -> failure.ifPresent(e -> { throw e; }));
            }
        }
    }
}
