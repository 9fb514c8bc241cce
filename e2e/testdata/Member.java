import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;
import sun.misc.Signal;

/** Member BROKER GROUP TOPIC PROTOCOL is a member of a group, as groups_test.go describes one. */
public class Member {
    public static void main(String[] args) {
        var stopping = new AtomicBoolean();
        Signal.handle(new Signal("TERM"), signal -> stopping.set(true));

        var config = new HashMap<String, Object>(Map.of(
                "bootstrap.servers", args[0],
                "group.id", args[1],
                "group.protocol", args[3],
                "auto.offset.reset", "earliest",
                "enable.auto.commit", false));
        if (args[3].equals("classic")) {
            config.put("heartbeat.interval.ms", 200);
        }
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(args[2]));
            while (!stopping.get()) {
                var records = consumer.poll(Duration.ofMillis(100));
                records.forEach(record -> System.out.println(record.value()));
                if (!records.isEmpty()) {
                    consumer.commitSync();
                }
            }
        }
    }
}
