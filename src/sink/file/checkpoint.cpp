#include "walcat/sink/file/checkpoint.hpp"

namespace walcat::sink {

std::string checkpoint_path(const std::string& output_path) { return output_path + ".walcat"; }

ResumeFile checkpoint_file(FileSystem& files, const std::string& output_path) {
  return {files,
          checkpoint_path(output_path),
          {.noun = "checkpoint",
           .log_version = 3,
           .object_has_checksum = true,
           .hint_if_damaged = "Restore it together with its file. If you remove it, the file goes "
                              "on from the slot's position, and may repeat changes."}};
}

std::optional<Checkpoint> load_checkpoint(ResumeFile& file, SourceStates& states) {
  Checkpoint checkpoint;
  auto stored = file.load([&](const nlohmann::json& members) {
    members.at("slot").get_to(checkpoint.slot);
    members.at("options").get_to(checkpoint.options);
    members.at("inode").get_to(checkpoint.file.inode);
    members.at("birth").get_to(checkpoint.file.birth);
    members.at("offset").get_to(checkpoint.offset);
    members.at("content_crc").get_to(checkpoint.content_crc);
    members.at("tail_crc").get_to(checkpoint.tail_crc);
    if (!members.contains("snapshot")) return;
    members.at("snapshot").at("offset").get_to(checkpoint.snapshot_offset);
    members.at("snapshot").at("content_crc").get_to(checkpoint.snapshot_crc);
  });
  if (!stored) return std::nullopt;
  checkpoint.point = stored->point;
  states = std::move(stored->states);
  return checkpoint;
}

void store_checkpoint(ResumeFile& file, const Checkpoint& checkpoint) {
  nlohmann::json members = encode(checkpoint.point);
  members.update({{"slot", checkpoint.slot},
                  {"options", checkpoint.options},
                  {"inode", checkpoint.file.inode},
                  {"birth", checkpoint.file.birth},
                  {"offset", checkpoint.offset},
                  {"content_crc", checkpoint.content_crc},
                  {"tail_crc", checkpoint.tail_crc}});
  if (members.contains("snapshot")) {
    members["snapshot"].update(
        {{"offset", checkpoint.snapshot_offset}, {"content_crc", checkpoint.snapshot_crc}});
  }
  file.store(std::move(members));
}

}  // namespace walcat::sink
