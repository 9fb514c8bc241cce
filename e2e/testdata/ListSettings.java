import java.util.Map;
import kafka.server.KafkaConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.storage.internals.log.LogConfig;

/** Prints a line for each of Kafka's settings, internal ones too: broker or topic, its name, and its default if it has one. */
public class ListSettings {
    public static void main(String[] args) {
        print("broker", KafkaConfig.configDef().configKeys());
        print("topic", LogConfig.configKeys());
    }

    static void print(String level, Map<String, ConfigDef.ConfigKey> keys) {
        for (var key : keys.values()) {
            boolean hasDefault = key.hasDefault() && key.defaultValue != null;
            System.out.println(level + " " + key.name + (hasDefault ? "=" + ConfigDef.convertToString(key.defaultValue, key.type) : ""));
        }
    }
}
