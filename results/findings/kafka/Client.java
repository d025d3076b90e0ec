import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends or reads messages with Kafka's own clients, and prints the offset and body of each. */
public final class Client {
  private static final Map<String, Object> SETTINGS = Map.of("bootstrap.servers", "127.0.0.1:9092");
  private static final TopicPartition PARTITION = new TopicPartition("orders", 0);

  private Client() {}

  public static void main(String[] args) throws Exception {
    switch (args[0]) {
      case "send" -> send(Integer.parseInt(args[1]));
      case "read" -> read();
      default -> throw new IllegalArgumentException("usage: send COUNT | read");
    }
  }

  /** The producer's default is acks=all, and the topic syncs each message before that answer. */
  private static void send(int count) throws Exception {
    try (Admin admin = Admin.create(SETTINGS)) {
      NewTopic topic = new NewTopic(PARTITION.topic(), 1, (short) 1).configs(Map.of("flush.messages", "1"));
      admin.createTopics(List.of(topic)).all().get();
    }
    try (var producer = new KafkaProducer<>(SETTINGS, new StringSerializer(), new StringSerializer())) {
      for (int i = 0; i < count; i++) {
        String body = "message-" + i;
        long offset = producer.send(new ProducerRecord<>(PARTITION.topic(), body)).get().offset();
        System.out.println(offset + " " + body);
      }
    }
  }

  private static void read() {
    try (var consumer = new KafkaConsumer<>(SETTINGS, new StringDeserializer(), new StringDeserializer())) {
      consumer.assign(List.of(PARTITION));
      consumer.seekToBeginning(List.of(PARTITION));
      long end = consumer.endOffsets(List.of(PARTITION)).get(PARTITION);
      System.err.println("the end offset is " + end);
      while (consumer.position(PARTITION) < end) {
        consumer.poll(Duration.ofSeconds(1)).forEach(r -> System.out.println(r.offset() + " " + r.value()));
      }
    }
  }
}
