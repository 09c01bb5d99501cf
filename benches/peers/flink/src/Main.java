import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Locale;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Runs one workload on a local MiniCluster and prints one JSON line. See benches/peers/README.md. */
public final class Main {
    private Main() {}

    public static void main(String[] args) throws Exception {
        Options options;
        try {
            options = new Options(args);
        } catch (IllegalArgumentException e) {
            System.err.println(e.getMessage() + "\n" + Options.USAGE);
            System.exit(2);
            return;
        }
        // A latency run warms up inside its job; a throughput run discards a first job of fixed duration.
        if (!options.isLatency() && options.warmUpSeconds > 0) {
            execute(options, new Meter(Long.MAX_VALUE, options.warmUpSeconds * 1_000_000_000, null));
            System.gc();
        }
        Meter meter = new Meter(options.events, Long.MAX_VALUE, options.isLatency() ? new Latency(options) : null);
        execute(options, meter);
        System.out.println(json(options, meter));
        System.exit(0);
    }

    private static void execute(Options options, Meter meter) throws Exception {
        Meter.current = meter;
        var env = StreamExecutionEnvironment.createLocalEnvironment(options.workers, configuration(options));
        env.setBufferTimeout(options.bufferTimeout);
        WatermarkStrategy<Event> watermarks = options.isLatency()
                ? WatermarkStrategy.noWatermarks()
                : WatermarkStrategy.forBoundedOutOfOrderness(Duration.ofMillis(100));
        DataStream<Event> events =
                env.fromSource(new EventSource(options), watermarks, "events", TypeInformation.of(Event.class));
        Jobs.build(events, options).sinkTo(new ChecksumSink());
        env.execute(options.workload);
    }

    private static Configuration configuration(Options options) {
        Configuration config = new Configuration();
        for (String key : new String[] {"rest.address", "rest.bind-address", "jobmanager.rpc.address",
                "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host"}) {
            config.setString(key, "127.0.0.1");
        }
        config.setString("rest.bind-port", "0");
        config.setString("execution.runtime-mode", "STREAMING");
        config.setString("restart-strategy.type", "none");
        config.setString("pipeline.object-reuse", "true");
        config.setString("pipeline.generic-types", "false");
        if (options.backend.equals("rocksdb")) {
            config.setString("state.backend.type", "rocksdb");
            config.setString("state.backend.rocksdb.use-bloom-filter", "true");
            config.setString("execution.checkpointing.incremental", "true");
            config.setString("taskmanager.memory.managed.size", "2g");
        } else {
            config.setString("state.backend.type", "hashmap");
        }
        if (options.durable) {
            Path directory = Path.of(System.getProperty("java.io.tmpdir"), "checkpoints");
            config.setString("execution.checkpointing.interval", "1s");
            config.setString("execution.checkpointing.dir", directory.toUri().toString());
            // Otherwise the job lingers for one more checkpoint after its last result.
            config.setString("execution.checkpointing.checkpoints-after-tasks-finish", "false");
        }
        // Any Flink option can be set as -Dflink.OPTION=VALUE.
        for (String name : System.getProperties().stringPropertyNames()) {
            if (name.startsWith("flink.")) {
                config.setString(name.substring("flink.".length()), System.getProperty(name));
            }
        }
        return config;
    }

    private static String json(Options options, Meter meter) throws IOException {
        String figures = options.isLatency()
                ? String.format(Locale.ROOT, "\"seconds\":%d,\"rate\":%d,\"buffer_timeout_ms\":%d,%s",
                        options.seconds, options.rate, options.bufferTimeout, meter.latency.percentiles())
                : String.format(Locale.ROOT, "\"seconds\":%.4f,\"events_per_second\":%.0f",
                        meter.seconds(), options.events / meter.seconds());
        String engine = "flink-" + options.backend + (options.durable ? "-durable" : "");
        return String.format(Locale.ROOT,
                "{\"engine\":\"%s\",\"workload\":\"%s\",\"workers\":%d,\"events\":%d,%s,\"results\":%d,"
                        + "\"checksum\":\"%016x\",\"peak_rss_mb\":%s,\"checkpoints\":%d}",
                engine, options.workload, options.workers, options.events, figures, meter.results.get(),
                meter.checksum.get(), peakRssMb(), meter.checkpoints.get());
    }

    private static Long peakRssMb() throws IOException {
        Path status = Path.of("/proc/self/status");
        if (!Files.exists(status)) {
            return null;
        }
        return Files.readAllLines(status).stream()
                .filter(line -> line.startsWith("VmHWM:"))
                .map(line -> Long.parseLong(line.replaceAll("\\D", "")) / 1024)
                .findFirst()
                .orElse(null);
    }
}
