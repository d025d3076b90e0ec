package commitlab.protocol;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * How to open a store.
 *
 * @param dir the folder for all the store's files, which may have been moved since it was written
 * @param promise {@code power}, {@code kill} or {@code none}
 * @param topics the same at every open of a folder
 * @param options the user's {@code --opt} values; under {@link Driver#of}, also the other settings
 * @param logFileBytes asks for data files this small, so that they roll often; 0 means the default
 * @param queueFileEntries asks the same of index files
 */
public record Config(
    String dir,
    String promise,
    List<Topic> topics,
    Map<String, String> options,
    long logFileBytes,
    int queueFileEntries) {

  /** A named group of queues. The name is used as a folder's. */
  public record Topic(String name, int queues, boolean batch) {}

  /** One queue, with its number within its topic. */
  public record Queue(Topic topic, int id) {}

  /** Takes absent topics and options as empty. */
  public Config {
    topics = Objects.requireNonNullElse(topics, List.of());
    options = Objects.requireNonNullElse(options, Map.of());
  }

  /** Lists the queues, so that an index is the protocol's queue number. */
  public List<Queue> queues() {
    List<Queue> queues = new ArrayList<>();
    for (Topic topic : topics) {
      if (topic.name() == null || topic.name().matches("\\.{0,2}") || topic.name().contains("/")) {
        throw new IllegalArgumentException("topic \"" + topic.name() + "\" cannot name a folder");
      }
      for (int id = 0; id < topic.queues(); id++) {
        queues.add(new Queue(topic, id));
      }
    }
    return queues;
  }

  Config with(Map<String, String> settings) {
    return new Config(dir, promise, topics, settings, logFileBytes, queueFileEntries);
  }

  Config under(String other) {
    return new Config(dir, other, topics, options, logFileBytes, queueFileEntries);
  }
}
