import java.io.IOException;
import java.util.Objects;
import org.HdrHistogram.Histogram;
import org.HdrHistogram.HistogramLogReader;

/** Prints a line for each entry of a histogram log. */
final class ReadLog {
    public static void main(String[] args) throws IOException {
        try (HistogramLogReader reader = new HistogramLogReader(args[0])) {
            while (reader.nextIntervalHistogram() instanceof Histogram h) {
                System.out.println("tag=" + Objects.toString(h.getTag(), "") + " " + h.getStartTimeStamp()
                        + " " + h.getTotalCount() + " " + h.getValueAtPercentile(50) + " " + h.getValueAtPercentile(99)
                        + " " + h.getValueAtPercentile(99.9) + " " + h.getMaxValue());
            }
        }
    }
}
