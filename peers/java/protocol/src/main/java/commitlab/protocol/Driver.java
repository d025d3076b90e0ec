package commitlab.protocol;

import java.util.List;
import java.util.Map;
import java.util.function.IntConsumer;

/**
 * Describes a store to the harness, and opens it. {@link #of} makes the driver that most stores
 * need. Implement this interface if options or claims depend on the settings, or if messages become
 * readable some time after they are acknowledged.
 */
public interface Driver {
  /**
   * What {@code hello} says of a store whatever its settings.
   *
   * @param name the store's name in results
   * @param version the store's version, for the record
   * @param note what a comparison with this store leaves out
   * @param promises those of {@code power}, {@code kill} and {@code none} that it has settings for
   * @param maxOpens after how many opens the harness should replace the driver, or 0 for never
   */
  record About(String name, String version, String note, List<String> promises, int maxOpens) {}

  /**
   * How a store keeps one promise.
   *
   * @param settings the effective settings, for the record
   * @param claims as docs/driver-protocol.md names them
   */
  record Offer(Map<String, String> settings, List<String> claims) {}

  /** Opens a store and recovers what a crash left. It is usually the store's constructor. */
  interface Opener {
    /** Opens the store. The config's options are the effective settings. */
    Store open(Config config) throws Exception;
  }

  /** Begins a driver, to which {@link SimpleDriver#promise} must add at least one promise. */
  static SimpleDriver of(String name, Opener opener) {
    return new SimpleDriver(name, opener);
  }

  /** Says what does not depend on the settings. */
  About about();

  /** Returns the offer for a config that has no folder or topics, and refuses unknown options. */
  Offer describe(Config config);

  /**
   * Opens the store and recovers it. The store then passes a queue's number to {@code arrived}
   * whenever a message has become readable there.
   */
  Store open(Config config, IntConsumer arrived) throws Exception;
}
