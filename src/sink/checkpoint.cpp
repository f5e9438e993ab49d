#include "walcat/sink/checkpoint.hpp"

#include <map>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace walcat::sink {
namespace {

using nlohmann::json;

constexpr int format_version = 1;
constexpr std::uint64_t largest_checkpoint = std::uint64_t{16} << 20U;

json to_json(const Checkpoint& checkpoint) {
  const Place& place = checkpoint.source.place;
  json fields{{"version", format_version},          {"cluster", place.cluster},
              {"timeline", place.timeline},         {"on_standby", place.on_standby},
              {"position", place.position.text()},  {"slot", checkpoint.slot},
              {"plugin", checkpoint.source.plugin}, {"options", checkpoint.options},
              {"inode", checkpoint.file.inode},     {"birth", checkpoint.file.birth},
              {"offset", checkpoint.offset},        {"content_crc", checkpoint.content_crc},
              {"tail_crc", checkpoint.tail_crc}};
  if (checkpoint.source.snapshot != Source::Snapshot::none) {
    fields["snapshot"] = {{"complete", checkpoint.source.snapshot == Source::Snapshot::complete},
                          {"offset", checkpoint.snapshot_offset},
                          {"content_crc", checkpoint.snapshot_crc}};
  }
  return fields;
}

Checkpoint from_json(const json& fields) {
  // One by one: g++ 12 destroys a nested aggregate twice if a later initializer throws.
  Checkpoint checkpoint;
  Place& place = checkpoint.source.place;
  fields.at("cluster").get_to(place.cluster);
  fields.at("timeline").get_to(place.timeline);
  fields.at("on_standby").get_to(place.on_standby);
  place.position = Lsn::parse(fields.at("position").get<std::string>()).value_or(Lsn{});
  fields.at("plugin").get_to(checkpoint.source.plugin);
  fields.at("slot").get_to(checkpoint.slot);
  fields.at("options").get_to(checkpoint.options);
  fields.at("inode").get_to(checkpoint.file.inode);
  fields.at("birth").get_to(checkpoint.file.birth);
  fields.at("offset").get_to(checkpoint.offset);
  fields.at("content_crc").get_to(checkpoint.content_crc);
  fields.at("tail_crc").get_to(checkpoint.tail_crc);
  if (const auto snapshot = fields.find("snapshot"); snapshot != fields.end()) {
    checkpoint.source.snapshot = snapshot->at("complete").get<bool>()
                                     ? Source::Snapshot::complete
                                     : Source::Snapshot::unconfirmed;
    checkpoint.snapshot_offset = snapshot->at("offset");
    checkpoint.snapshot_crc = snapshot->at("content_crc");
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
  const json fields = json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!fields.is_object()) throw damaged(path, "it is not a JSON object");
  try {
    require_known_format(fmt::format("checkpoint \"{}\"", path), fields.at("version"),
                         format_version);
    Checkpoint checkpoint = from_json(fields);
    if (fields.at("version") != format_version || fields.at("checksum") != checksum(checkpoint)) {
      throw damaged(path, "its checksum does not match");
    }
    return checkpoint;
  } catch (const json::exception&) {
    throw damaged(path, "a field is missing, or of the wrong type");
  }
}

PluginOptions own_options(const OutputSettings& settings) {
  const FilterSettings& filter = settings.filter;
  std::set<std::pair<std::string, std::optional<std::string>>> given;
  if (settings.format != Format::raw) given.emplace("--format", name_of(settings.format));
  if (settings.transactions) given.emplace("--transactions", std::nullopt);
  if (settings.numbers_as_strings) given.emplace("--numbers-as-strings", std::nullopt);
  for (const std::string& name : settings.publications) given.emplace("--publication", name);
  for (const Pattern& table : filter.tables) given.emplace("--table", table.argument());
  for (const Pattern& table : filter.excluded_tables)
    given.emplace("--exclude-table", table.argument());
  for (const Pattern& column : filter.excluded_columns)
    given.emplace("--exclude-column", column.argument());
  if (filter.ops != Ops::all())
    given.emplace("--op", fmt::to_string(fmt::join(filter.ops.names(), ",")));
  PluginOptions options;
  for (const auto& [name, value] : given) options.push_back({name, value});
  return options;
}

}  // namespace

std::vector<std::string> describe_options(const OutputSettings& settings) {
  PluginOptions options = own_options(settings);
  options.insert(options.end(), settings.options.begin(), settings.options.end());
  // Options of one name keep their order, because the last of them counts.
  std::multimap<std::string, std::optional<std::string>> sorted;
  for (const auto& [name, value] : options) sorted.emplace(name, value);
  std::vector<std::string> described;
  for (const auto& [name, value] : sorted) {
    std::string& text = described.emplace_back();
    for (const char c : value ? name + "=" + *value : name) {
      const auto byte = static_cast<unsigned char>(c);
      text +=
          byte < 0x20 || byte > 0x7e || c == '%' ? fmt::format("%{:02X}", byte) : std::string{c};
    }
  }
  return described;
}

std::string checkpoint_path(const std::string& output_path) { return output_path + ".walcat"; }

std::optional<Checkpoint> load_checkpoint(FileSystem& files, const std::string& output_path) {
  const std::string path = checkpoint_path(output_path);
  const auto file = files.open(path, OpenMode::existing);
  if (!file) return std::nullopt;
  const std::uint64_t size = file->status().size;
  if (size > largest_checkpoint) throw damaged(path, "it is larger than 16 MB");
  return parse(file->read(0, size), path);
}

void store_checkpoint(FileSystem& files, const std::string& output_path,
                      const Checkpoint& checkpoint) {
  json fields = to_json(checkpoint);
  fields["checksum"] = checksum(checkpoint);
  const std::string text = fields.dump(2) + "\n";

  const std::string path = checkpoint_path(output_path);
  const std::string draft_path = path + ".tmp";
  const auto draft = files.open(draft_path, OpenMode::replace);
  for (std::string_view rest = text; !rest.empty();) rest.remove_prefix(draft->write(rest));
  draft->sync();
  files.rename(draft_path, path);
  files.sync_directory_of(path);
}

}  // namespace walcat::sink
