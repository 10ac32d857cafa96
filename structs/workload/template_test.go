package workload_test

import (
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs/workload"
)

func TestRefusesBadLimitsFilesAndImages(t *testing.T) {
	sum := `checksum = "sha256:` + strings.Repeat("0", 64) + `"`
	const image = "image = \"web\"\n"
	for settings, want := range map[string]string{
		`cpu_limit = 0.05`:                                       "cannot be less than cpu",
		`processes = 15`:                                         "outside 16 to",
		`user = "a b"`:                                           "not the name or number of an account",
		`env_kv = { MUSTER_X = "key" }`:                          "muster keeps for its own",
		`env_kv = { X = "" }`:                                    "needs the name of a key",
		`file "../up" {}`:                                        "within the container's home",
		`file "/etc/x" {}`:                                       "within the container's home",
		"file \"a\" {\ncontent = 1\nkv = 1\n}":                   "either content or kv",
		`artifact "a" { url = "ftp://h/a" }`:                     "starts with https://",
		`artifact "a" { url = "file:///a/../b" }`:                "starts with https://",
		`artifact "a" { url = "http://h/a" }`:                    "64 digits that sha256sum prints",
		"artifact \".\" {\nurl = \"http://h/a\"\n" + sum + "\n}": "within the container's home",
		`mount "/data" { source = "/srv" }`:                      "this is for an image",
		image + `mount "data" { source = "/srv" }`:               "full path in the image",
		image + `mount "/data" { source = "/srv/../etc" }`:       "full path on the node",
		`image = "https://h/web"`:                                "write a name such as",
		`image = "web@sha256:12"`:                                "64 digits",
	} {
		_, err := workload.Parse("a.hcl", []byte("job \"a\" {\ncommand = [\"true\"]\n"+settings+"\n}\n"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}
