#include "support/decoding.hpp"

namespace walcat::test {
namespace {

namespace fs = std::filesystem;

class Packages : public ServerTest {
 protected:
  std::string pack(const std::string& generator, const std::string& extension) const {
    must_run({"cpack", "--config", binary_dir() + "/CPackConfig.cmake", "-G", generator, "-B",
              folder.path()});
    for (const auto& entry : fs::directory_iterator{folder.path()}) {
      if (entry.path().extension() == extension) return entry.path();
    }
    throw std::runtime_error{"cpack has made no " + extension};
  }

  void expect_it_works_from(const std::string& prefix) {
    insert(2);
    const Outcome outcome = run({prefix + "/bin/walcat", "-dpostgres", "-Ss", "--create-slot",
                                 "--snapshot", "--start", "--drain", "--format=json"});
    EXPECT_EQ(jq(".op", outcome.out), "snapshot_begin read read snapshot_end");
    EXPECT_EQ(run({prefix + "/libexec/walcat/pg_recvlogical", "-Ss", "--drop-slot"}),
              silent_success);
    for (const char* name :
         {"bash-completion/completions/walcat", "fish/vendor_completions.d/walcat.fish",
          "doc/walcat/docs/examples/walcat@.service"}) {
      EXPECT_TRUE(fs::exists(prefix + "/share/" + name)) << name;
    }
  }
};

TEST_F(Packages, TheTarballWorksWhereverItIsUnpacked) {
  must_run({"tar", "-xf", pack("TGZ", ".gz"), "-C", folder.path(), "--strip-components=1"});
  expect_it_works_from(folder.path());
  EXPECT_TRUE(fs::exists(folder / "share/man/man1/walcat.1"));
}

TEST_F(Packages, TheDebNamesItsLibrariesAndLeavesTheOriginalAlone) {
  const std::string deb = pack("DEB", ".deb");
  EXPECT_THAT(must_run({"dpkg-deb", "--field", deb, "Depends"}),
              AllOf(HasSubstr("libpq5 (>="), HasSubstr("librdkafka"),
                    HasSubstr("libprometheus-cpp-pull"), Not(HasSubstr("-dev"))));
  EXPECT_THAT(must_run({"dpkg-deb", "--contents", deb}),
              AllOf(HasSubstr("man1/walcat.1.gz"), HasSubstr("zsh/vendor-completions/_walcat"),
                    Not(HasSubstr("bin/pg_recvlogical"))));
  must_run({"dpkg-deb", "--extract", deb, folder / "root"});
  expect_it_works_from(folder / "root/usr");
}

}  // namespace
}  // namespace walcat::test
