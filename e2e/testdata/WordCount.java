import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Produced;

/** WordCount BROKERS STATE_DIR INPUT OUTPUT writes each word with its new count, exactly once. */
public class WordCount {
    public static void main(String[] args) {
        var config = new Properties();
        config.put("application.id", "word-count");
        config.put("bootstrap.servers", args[0]);
        config.put("state.dir", args[1]);
        config.put("processing.guarantee", "exactly_once_v2");
        config.put("replication.factor", 3);
        // Without a cache every count is written, so that a single slip shows.
        config.put("statestore.cache.max.bytes", 0);
        // A restart takes the place of the killed member without waiting for its session to end.
        config.put("group.instance.id", "only");

        var text = Serdes.String();
        var builder = new StreamsBuilder();
        builder.stream(args[2], Consumed.with(text, text))
                .flatMapValues(line -> List.of(line.split(" ")))
                .groupBy((key, word) -> word, Grouped.with(text, text))
                .count()
                .toStream()
                .mapValues(count -> count.toString())
                .to(args[3], Produced.with(text, text));

        var streams = new KafkaStreams(builder.build(), config);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            streams.close();
            Runtime.getRuntime().halt(streams.state() == KafkaStreams.State.NOT_RUNNING ? 0 : 1);
        }));
        streams.start();
    }
}
