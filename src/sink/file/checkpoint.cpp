#include "walcat/sink/file/checkpoint.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "walcat/base/stored_json.hpp"

namespace walcat::sink {
namespace {

using nlohmann::json;

json to_json(const Checkpoint& checkpoint) {
  json fields = encode(checkpoint.point, {{"offset", checkpoint.snapshot_offset},
                                          {"content_crc", checkpoint.snapshot_crc}});
  fields.update({{"version", checkpoint.point.format_version()},
                 {"slot", checkpoint.slot},
                 {"options", checkpoint.options},
                 {"inode", checkpoint.file.inode},
                 {"birth", checkpoint.file.birth},
                 {"offset", checkpoint.offset},
                 {"content_crc", checkpoint.content_crc},
                 {"tail_crc", checkpoint.tail_crc}});
  return fields;
}

Checkpoint from_json(const json& fields) {
  Checkpoint checkpoint;
  checkpoint.point =
      decode_resume_point(fields).value_or(ResumePoint{});  // A bad position fails the checksum.
  fields.at("slot").get_to(checkpoint.slot);
  fields.at("options").get_to(checkpoint.options);
  fields.at("inode").get_to(checkpoint.file.inode);
  fields.at("birth").get_to(checkpoint.file.birth);
  fields.at("offset").get_to(checkpoint.offset);
  fields.at("content_crc").get_to(checkpoint.content_crc);
  fields.at("tail_crc").get_to(checkpoint.tail_crc);
  if (const json* const notes = find_snapshot_notes(fields)) {
    notes->at("offset").get_to(checkpoint.snapshot_offset);
    notes->at("content_crc").get_to(checkpoint.snapshot_crc);
  }
  return checkpoint;
}

// Over the values, not the text, so that white space does not matter.
std::uint32_t checksum(const Checkpoint& checkpoint) {
  return extend_crc(0, to_json(checkpoint).dump());
}

Error damaged(const std::string& path, std::string_view why) {
  return {ErrorKind::refused, fmt::format("checkpoint \"{}\" is damaged: {}", path, why),
          "Restore it together with its file. If you remove it, the file goes on from the slot's "
          "position, and may repeat changes."};
}

Checkpoint parse(const std::string& text, const std::string& path) {
  const json fields = parse_stored_json(text);
  if (!fields.is_object()) throw damaged(path, "it is not a JSON object");
  try {
    require_known_format(fmt::format("checkpoint \"{}\"", path), fields.at("version"),
                         ResumePoint::latest_format_version);
    Checkpoint checkpoint = from_json(fields);
    if (fields.at("version") != checkpoint.point.format_version() ||
        fields.at("checksum") != checksum(checkpoint)) {
      throw damaged(path, "its checksum does not match");
    }
    return checkpoint;
  } catch (const json::exception&) {
    throw damaged(path, "a field is missing, or of the wrong type");
  }
}

}  // namespace

std::string checkpoint_path(const std::string& output_path) { return output_path + ".walcat"; }

std::optional<Checkpoint> load_checkpoint(FileSystem& files, const std::string& output_path) {
  const std::string path = checkpoint_path(output_path);
  const auto file = files.open(path, OpenMode::existing);
  if (!file) return std::nullopt;
  const std::uint64_t size = file->status().size;
  if (size > largest_resume_file) throw damaged(path, "it is larger than 256 MB");
  return parse(file->read(0, size), path);
}

void store_checkpoint(FileSystem& files, const std::string& output_path,
                      const Checkpoint& checkpoint) {
  json fields = to_json(checkpoint);
  fields["checksum"] = checksum(checkpoint);
  const std::string path = checkpoint_path(output_path);
  const std::string text = fields.dump(2) + "\n";
  if (text.size() > largest_resume_file) {
    throw Error{ErrorKind::refused,
                fmt::format("checkpoint \"{}\" would be larger than 256 MB", path),
                "It describes the tables that the filters name. Divide them among several slots."};
  }
  replace_file(files, path, text);
}

}  // namespace walcat::sink
