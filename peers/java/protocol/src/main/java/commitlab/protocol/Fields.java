package commitlab.protocol;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;

/**
 * Reaches the threads, files and locks that a store keeps private. A broker opens its store once and
 * leaves these to the end of the process, whereas a driver opens thousands.
 *
 * @hidden It serves commitlab's own peers, and may change.
 */
public final class Fields {
  private static final ClassValue<List<Field>> REFERENCES =
      new ClassValue<>() {
        @Override
        protected List<Field> computeValue(Class<?> type) {
          List<Field> fields = new ArrayList<>();
          for (Class<?> level = type; level != Object.class; level = level.getSuperclass()) {
            for (Field field : level.getDeclaredFields()) {
              if (!field.getType().isPrimitive() && !Modifier.isStatic(field.getModifiers())) {
                field.setAccessible(true);
                fields.add(field);
              }
            }
          }
          return fields;
        }
      };

  private Fields() {}

  /** Returns the values of the holder's fields that are of the given type. */
  public static <T> List<T> ofType(Object holder, Class<T> type) {
    List<T> found = new ArrayList<>();
    try {
      for (Field field : REFERENCES.get(holder.getClass())) {
        Object value = field.get(holder);
        if (type.isInstance(value)) {
          found.add(type.cast(value));
        }
      }
    } catch (IllegalAccessException impossible) {
      throw new AssertionError(impossible);
    }
    return found;
  }
}
