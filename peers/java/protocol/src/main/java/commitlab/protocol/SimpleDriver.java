package commitlab.protocol;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.IntConsumer;

/**
 * The driver of a store whose messages are readable once they are acknowledged. The user may
 * override its settings with {@code --opt}, and any other option is refused. {@link Driver#of}
 * makes one.
 */
public final class SimpleDriver implements Driver {
  private static final List<String> PROMISES = List.of("power", "kill", "none");

  private final String name;
  private final Opener opener;
  private final Map<String, Offer> offers = new LinkedHashMap<>();
  private final Set<String> options = new TreeSet<>();
  private String version = "";

  SimpleDriver(String name, Opener opener) {
    this.name = name;
    this.opener = opener;
  }

  /**
   * Offers a promise, and returns this driver.
   *
   * @param promise what an acknowledgement survives: {@code power}, {@code kill} or {@code none}
   * @param settings the fastest that keep the promise; the store gets them as {@link Config#options}
   * @param claims what else the store is held to, or excused from, under this promise
   */
  public SimpleDriver promise(String promise, Map<String, String> settings, String... claims) {
    if (!PROMISES.contains(promise)) {
      throw new IllegalArgumentException("unknown promise \"" + promise + "\": there are " + PROMISES);
    }
    offers.put(promise, new Offer(Map.copyOf(settings), List.of(claims)));
    options.addAll(settings.keySet());
    return this;
  }

  /** Sets the store's version, for the record, and returns this driver. */
  public SimpleDriver version(String storeVersion) {
    version = storeVersion;
    return this;
  }

  @Override
  public About about() {
    if (offers.isEmpty()) {
      throw new IllegalArgumentException(name + " offers no promise: call promise on its driver");
    }
    return new About(name, version, "", new ArrayList<>(offers.keySet()), 0);
  }

  @Override
  public Offer describe(Config config) {
    for (String option : config.options().keySet()) {
      if (!options.contains(option)) {
        throw new IllegalArgumentException(
            "unknown option \"" + option + "\": " + name + " has " + (options.isEmpty() ? "none" : options));
      }
    }
    Offer offer = offers.get(config.promise());
    Map<String, String> settings = new TreeMap<>(offer.settings());
    settings.putAll(config.options());
    return new Offer(settings, offer.claims());
  }

  /** Opens the store. It need not call {@code arrived}, since each answered append does. */
  @Override
  public Store open(Config config, IntConsumer arrived) throws Exception {
    return opener.open(config.with(describe(config).settings()));
  }
}
