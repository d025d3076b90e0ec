package commitlab.protocol;

import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.reflect.Constructor;
import java.nio.file.Files;
import java.nio.file.Path;

/** The two descriptors that the harness gives a driver. */
record Pipes(InputStream requests, OutputStream replies) {
  private static final int REQUEST_FD = 3;
  private static final int REPLY_FD = 4;
  private static final int S_IFMT = 0170000;
  private static final int S_IFIFO = 0010000;
  private static final int S_IFSOCK = 0140000;

  /** Reports whether they are there. In a JVM started by hand, the numbers are its own files'. */
  static boolean exist() {
    return isPipe(REQUEST_FD) && isPipe(REPLY_FD);
  }

  // Java has no public way to adopt a descriptor, and the private one needs java.io to be opened to
  // us. Opening it again by name needs no flag, but fails for a socket or after a change of user.
  static Pipes open() throws IOException, ReflectiveOperationException {
    Constructor<FileDescriptor> adopt = FileDescriptor.class.getDeclaredConstructor(int.class);
    if (adopt.trySetAccessible()) {
      return new Pipes(
          new FileInputStream(adopt.newInstance(REQUEST_FD)),
          new FileOutputStream(adopt.newInstance(REPLY_FD)));
    }
    return new Pipes(new FileInputStream(name(REQUEST_FD)), new FileOutputStream(name(REPLY_FD), true));
  }

  private static boolean isPipe(int descriptor) {
    try {
      int type = (int) Files.getAttribute(Path.of(name(descriptor)), "unix:mode") & S_IFMT;
      return type == S_IFIFO || type == S_IFSOCK;
    } catch (IOException absent) {
      return false;
    }
  }

  private static String name(int descriptor) {
    return "/dev/fd/" + descriptor;
  }
}
