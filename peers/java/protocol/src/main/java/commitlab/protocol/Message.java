package commitlab.protocol;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/**
 * A message to append. Its body is a part of {@code data}, which other messages share.
 *
 * @param data the array that holds the body; do not change it
 * @param start where the body starts
 * @param length the body's length, which may be 0
 * @param tag empty if absent
 * @param key empty if absent
 */
public record Message(byte[] data, int start, int length, String tag, String key) {
  static final int HEADER_BYTES = 2 * Integer.BYTES;

  /**
   * Joins the body, tag and key, for a store that holds only bytes. This adds no checksum. {@link
   * Store.Visitor#visit(long, ByteBuffer)} takes them apart again.
   */
  public byte[] encode() {
    byte[] tagBytes = tag.getBytes(StandardCharsets.UTF_8);
    byte[] keyBytes = key.getBytes(StandardCharsets.UTF_8);
    var all = ByteBuffer.allocate(HEADER_BYTES + tagBytes.length + keyBytes.length + length);
    all.putInt(tagBytes.length).putInt(keyBytes.length);
    return all.put(tagBytes).put(keyBytes).put(data, start, length).array();
  }
}
