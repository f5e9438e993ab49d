#include "walcat/sink/kafka/topic.hpp"

#include <gtest/gtest.h>

namespace walcat::sink::kafka {
namespace {

TEST(Topics, TakePlaceholdersAsTypedAndNothingThatKafkaForbids) {
  EXPECT_EQ(TopicTemplate::parse(" App.{ Table } ").value_or(TopicTemplate::for_the_slot()).text(),
            "App.{table}");
  for (const char* text : {"", ".", "..", "a b", "a/b", "{", "{}", "{0}", "{table:9}", "a}", "é"})
    EXPECT_FALSE(TopicTemplate::parse(text)) << text;
  EXPECT_FALSE(TopicTemplate::parse(std::string(250, 'a')));
}

TEST(Topics, KeepNamesApartThatHaveDotsOrAreTooLong) {
  const TopicTemplate topic = TopicTemplate::for_each_table();
  EXPECT_EQ(topic.fill("s", "a.b", "c"), "s.a_2Eb.c");
  EXPECT_EQ(topic.fill("s", "a", "b.c"), "s.a.b_2Ec");
  const std::string spaces(62, ' ');
  EXPECT_EQ(topic.fill("s", spaces, spaces + "a").size(), 249U);
  EXPECT_NE(topic.fill("s", spaces, spaces + "a"), topic.fill("s", spaces, spaces + "b"));
}

}  // namespace
}  // namespace walcat::sink::kafka
