import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.DriverManager;
import org.opengauss.PGConnection;
import org.opengauss.replication.LogSequenceNumber;
import org.opengauss.replication.PGReplicationStream;

/** Streams the slot s with openGauss's own driver, and prints its messages. */
public final class OpenGaussClient {
  private OpenGaussClient() {}

  /** The arguments are HOST:PORT, and the position up to which it reads and confirms. */
  public static void main(String[] arguments) throws Exception {
    final String url =
        "jdbc:opengauss://"
            + arguments[0]
            + "/postgres?user=postgres&replication=database&assumeMinServerVersion=9.4"
            + "&preferQueryMode=simple&loggerLevel=OFF";
    final LogSequenceNumber end = LogSequenceNumber.valueOf(arguments[1]);
    try (Connection connection = DriverManager.getConnection(url)) {
      final PGReplicationStream stream =
          connection
              .unwrap(PGConnection.class)
              .getReplicationAPI()
              .replicationStream()
              .logical()
              .withSlotName("s")
              .withSlotOption("format-version", 2)
              .start();
      while (stream.getLastReceiveLSN().asLong() < end.asLong()) {
        final ByteBuffer message = stream.readPending();
        if (message == null) {
          Thread.sleep(10);
          stream.forceUpdateStatus();
        } else {
          System.out.println(UTF_8.decode(message));
        }
      }
      stream.setFlushedLSN(stream.getLastReceiveLSN());
      stream.forceUpdateStatus();
      System.err.println(stream.getLastReceiveLSN().asString());
    }
  }
}
