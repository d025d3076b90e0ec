package commitlab.rocketmq;

import commitlab.protocol.Fields;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.broker.transaction.TransactionMetricsFlushService;
import org.apache.rocketmq.common.BrokerConfig;
import org.apache.rocketmq.common.ServiceThread;
import org.apache.rocketmq.remoting.common.TlsMode;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyServerConfig;
import org.apache.rocketmq.remoting.netty.TlsSystemConfig;
import org.apache.rocketmq.store.config.MessageStoreConfig;
import org.apache.rocketmq.store.ha.autoswitch.EpochFileCache;

/**
 * A whole broker, started by the same two calls as {@code mqbroker} makes, that stays on this
 * machine. Its main and fast ports are on loopback, and it knows no name server. It has no
 * replication port, which RocketMQ can bind only to all interfaces: see {@link NoReplication}.
 */
final class WholeBroker {
  private static final String LOOPBACK = "127.0.0.1";

  final BrokerController controller;

  /** The options are the store's settings, by their names in broker.conf. */
  WholeBroker(Path dir, Map<String, String> options) {
    Settings settings = new Settings(new TreeMap<>(options));
    // Retention goes by the hour and by how full the disk is, and neither should decide a result.
    settings.set("cleanResourceInterval", Integer.MAX_VALUE);
    settings.set("fileReservedTime", Integer.MAX_VALUE);
    settings.set("cleanFileForciblyEnable", false);
    // Each flush compares all 37 MiB of the timer wheel. The start and the shutdown still make one.
    settings.set("timerFlushIntervalMs", Integer.MAX_VALUE);
    MessageStoreConfig store = settings.toStoreConfig();
    store.setStorePathRootDir(dir.toAbsolutePath().toString());

    BrokerConfig broker = new BrokerConfig();
    broker.setBrokerName("broker-a");
    broker.setBrokerIP1(LOOPBACK);
    broker.setBrokerIP2(LOOPBACK);
    broker.setNamesrvAddr(null); // which the environment could have set

    NettyServerConfig server = new NettyServerConfig();
    server.setBindAddress(LOOPBACK);
    server.setListenPort(0); // the kernel then picks both ports
    TlsSystemConfig.tlsMode = TlsMode.DISABLED; // or each port would spend a second on making a key
    controller =
        new BrokerController(broker, server, new NettyClientConfig(), store) {
          /** No client will come. Registering reads no file of the store, but searches the whole jar. */
          @Override
          public void registerProcessor() {}
        };
  }

  /** Throws where {@code mqbroker} would exit. */
  void start() throws Exception {
    if (!controller.initialize()) {
      throw new IOException("initialize() returned false");
    }
    // In 5.3.3 this thread spins for its first three seconds.
    Fields.ofType(controller, TransactionMetricsFlushService.class).forEach(ServiceThread::makeStop);
    // Controller mode needs a controller and a replication port. This is what its start would load.
    new EpochFileCache(controller.getMessageStoreConfig().getStorePathEpochFile()).initCacheFromFile();
    controller.start();
  }
}
