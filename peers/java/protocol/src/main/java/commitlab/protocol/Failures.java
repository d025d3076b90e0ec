package commitlab.protocol;

import java.io.IOException;

/**
 * Turns exceptions into text for people.
 *
 * @hidden It serves commitlab's own peers, and may change.
 */
public final class Failures {
  private Failures() {}

  /** Says what went wrong, and why. The text is never empty, which would read as success. */
  public static String describe(Throwable failure) {
    boolean plain =
        failure.getClass() == IOException.class || failure instanceof IllegalArgumentException;
    String text = plain && failure.getMessage() != null ? failure.getMessage() : failure.toString();
    return failure.getCause() == null ? text : text + ": " + describe(failure.getCause());
  }
}
