import org.apache.rocketmq.store.ha.DefaultHAService;

/** Leaves the replication port closed, because RocketMQ can bind it only to all interfaces. */
public final class NoReplication extends DefaultHAService {
  @Override
  public void start() {}

  @Override
  public void shutdown() {}
}
