import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.common.utils.internals.Exit;
import org.apache.kafka.tools.ToolsUtils;
import org.slf4j.LoggerFactory;

/**
 * Runs Kafka's tools one after another, which spares each the start of a JVM. It reads a line of JSON with a tool's
 * class, arguments and input, and answers with one that has its status and output.
 */
public class Tools {
    static final String PACKAGE = "org.apache.kafka.tools.";

    public static void main(String[] args) throws Exception {
        var requests = new BufferedReader(new InputStreamReader(System.in));
        var answers = System.out;
        System.setOut(System.err);
        LoggerFactory.getLogger(Tools.class); // binds the log to standard error
        var json = new ObjectMapper();
        for (String line; (line = requests.readLine()) != null; ) {
            var request = json.readTree(line);
            var output = new ByteArrayOutputStream();
            System.setIn(new ByteArrayInputStream(request.get("Input").asText().getBytes()));
            System.setOut(new PrintStream(output, true));
            System.setErr(System.out);
            int status = run(request.get("Class").asText(), json.treeToValue(request.get("Args"), String[].class));
            answers.println(json.writeValueAsString(Map.of("Status", status, "Output", output.toString())));
        }
        Runtime.getRuntime().halt(0);
    }

    static int run(String name, String[] args) throws Exception {
        var status = new AtomicReference<Integer>();
        var hooks = new ArrayList<Runnable>();
        Exit.setShutdownHookAdder((hookName, hook) -> hooks.add(hook));
        Exit.setExitProcedure((code, message) -> {
            status.compareAndSet(null, code);
            System.setOut(new PrintStream(PrintStream.nullOutputStream())); // a tool may catch what follows, and report it
            System.setErr(System.out);
            throw new Error("exit");
        });
        try (var loader = new Fresh()) {
            try {
                loader.loadClass(PACKAGE + name).getMethod("main", String[].class).invoke(null, (Object) args);
            } catch (InvocationTargetException e) {
                e.getCause().printStackTrace();
                status.compareAndSet(null, 1);
            }
            hooks.forEach(Runnable::run);
        }
        status.compareAndSet(null, 0);
        return status.get();
    }

    /** Loads the tools anew, since some count in static fields. The client's classes are shared. */
    static class Fresh extends URLClassLoader {
        Fresh() {
            super(new URL[] {ToolsUtils.class.getProtectionDomain().getCodeSource().getLocation()}, ToolsUtils.class.getClassLoader());
        }

        @Override
        protected synchronized Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith(PACKAGE) || name.startsWith(PACKAGE + "api.")) {
                return super.loadClass(name, resolve);
            }
            var loaded = findLoadedClass(name);
            return loaded != null ? loaded : findClass(name);
        }
    }
}
