/**
 * Connects a store to commitlab's {@code crashtest} and {@code bench}. Implement {@link
 * commitlab.protocol.Store}, and serve it from {@code main}:
 *
 * <pre>{@code
 * Server.serve(Driver.of("mylog", MyLog::new).promise("power", Map.of()));
 * }</pre>
 *
 * <p>docs/java.md is the guide, and docs/driver-protocol.md describes what this package speaks.
 */
package commitlab.protocol;
