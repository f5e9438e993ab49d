import static java.nio.charset.StandardCharsets.UTF_8;

import io.debezium.transforms.ExtractNewRecordState;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.formats.json.debezium.DebeziumJsonDeserializationSchema;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.DataType;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.sink.SinkRecord;

/**
 * Gives the lines of standard input to real consumers of Debezium's records, and prints the rows
 * that they make of them. It fails on a record that they refuse.
 */
public final class Consumers {
  private Consumers() {}

  /** The argument is "connect", for keys and values in turn, or "flink", for values. */
  public static void main(String[] arguments) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    if (arguments[0].equals("flink")) {
      readWithFlink(input);
    } else {
      readWithConnect(input);
    }
  }

  private static void readWithConnect(BufferedReader input) throws IOException {
    try (JsonConverter converter = new JsonConverter();
        ExtractNewRecordState<SinkRecord> unwrap = new ExtractNewRecordState<>()) {
      converter.configure(Map.of(), false);
      unwrap.configure(Map.of("delete.tombstone.handling.mode", "rewrite", "add.fields", "op"));
      for (String line = input.readLine(); line != null; line = input.readLine()) {
        SchemaAndValue key = convert(converter, line);
        SchemaAndValue value = convert(converter, input.readLine());
        SinkRecord row = unwrap.apply(
            new SinkRecord("t", 0, key.schema(), key.value(), value.schema(), value.value(), 0));
        System.out.println(row == null ? "dropped" : "accepted");
      }
    }
  }

  private static SchemaAndValue convert(JsonConverter converter, String json) {
    if (json.equals("NULL")) {
      return SchemaAndValue.NULL;
    }
    SchemaAndValue data = converter.toConnectData("topic", json.getBytes(UTF_8));
    ConnectSchema.validateValue(data.schema(), data.value());
    return data;
  }

  private static void readWithFlink(BufferedReader input) throws Exception {
    DataType table = DataTypes.ROW(DataTypes.FIELD("id", DataTypes.INT()),
        DataTypes.FIELD("note", DataTypes.STRING()),
        DataTypes.FIELD("total", DataTypes.DECIMAL(10, 2)),
        DataTypes.FIELD("placed", DataTypes.TIMESTAMP_LTZ(6)),
        DataTypes.FIELD("paid", DataTypes.BOOLEAN()));
    DebeziumJsonDeserializationSchema format = new DebeziumJsonDeserializationSchema(table,
        List.of(), TypeInformation.of(RowData.class), false, false, TimestampFormat.ISO_8601);
    format.open(null);
    List<RowData> rows = new ArrayList<>();
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      format.deserialize(line.getBytes(UTF_8), new ListCollector<>(rows));
    }
    rows.forEach(System.out::println);
  }
}
