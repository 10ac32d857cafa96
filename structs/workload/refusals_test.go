package workload

import (
	"reflect"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

func TestQueuesAloneMakeAFile(t *testing.T) {
	want := []structs.QueueSpec{{
		Name: "eng.batch", Guarantee: structs.Evenly(1250), Max: structs.Share{CPU: 5000, Memory: structs.Whole}, UserMax: structs.Evenly(2500),
		MasterShare: 2000, Priority: -1, Order: structs.FIFO, MaxApplications: 9, MaxRunning: 3, ReclaimAfter: structs.Minute, Stopped: true,
	}}
	for _, text := range []string{`queue "eng.batch" {
  guarantee        = "12.5%"
  max              = { cpu = "50%" }
  user_max         = "25%"
  master_share     = "20%"
  priority         = -1
  order            = "fifo"
  max_applications = 9
  max_running      = 3
  reclaim_after    = "1m"
  stopped          = true
}`, `{"queue": {"eng.batch": {"guarantee": "12.5%", "max": {"cpu": "50%"}, "user_max": "25%", "master_share": "20%", "priority": -1,
"order": "fifo", "max_applications": 9, "max_running": 3, "reclaim_after": "1m", "stopped": true}}}`} {
		if file, err := Parse("-", []byte(text)); err != nil || !reflect.DeepEqual(file.Queues, want) {
			t.Errorf("Parse = %+v, %v", file, err)
		}
	}
}

func TestBadPolicyIsShownWithItsLine(t *testing.T) {
	const queue, job, fleet = "queue \"q\" {\nguarantee = \"30%\"", "job \"j\" {\ncommand = [\"x\"]", "fleet \"f\" {\ncommand = [\"x\"]"
	for _, tc := range [][3]string{
		{queue, `max = 50`, `"50" is not a percentage`},
		{queue, `max = "101%"`, `outside 0% to 100%`},
		{queue, `max = "0%"`, `it cannot be 0%`},
		{queue, `max = "29.99%"`, `less than the guarantee of 30%`},
		{queue, `max = { memry = "50%" }`, `Did you mean "memory"?`},
		{queue, `order = "lifo"`, `neither "fair" nor "fifo"`},
		{job, `every_node = true`, `only a fleet`},
		{job, `retry_delay = "1s"`, `set retries too`},
		{job, `retries = -1`, `outside 0 to 1000`},
		{job, `resources = { gpu = 0.5 }`, `gpu: "0.5" is not a whole number`},
		{job, `resources = { cpu = 2 }`, `a setting of its own`},
		{job, `constraint "zone" { in = [] }`, `an empty list`},
		{job, `constraint "a b" {}`, `nor a key of -node-meta`},
		{job, `schedule = "daily"`, `is not a schedule`},
		{job, `schedule = "TZ=UTC 0 4 * * *"`, `goes in time_zone`},
		{job, `schedule = "61 * * * *"`, `is not a schedule`},
		{job, `schedule = "*/0 * * * *"`, `is not a schedule`},
		{job, `schedule = "0 0 30 2 *"`, `never comes`},
		{fleet, `parallelism = 2`, `only a job takes parallelism`},
	} {
		if got := refusal(t, "f.hcl", tc[0]+"\n"+tc[1]+"\n}"); !strings.HasPrefix(got, "f.hcl:3: ") || !strings.Contains(got, tc[2]) {
			t.Errorf("%s: got\n%s\nwant line 3, with %s", tc[1], got, tc[2])
		}
	}
}

func TestGameSettingsAreRefusedByName(t *testing.T) {
	for settings, want := range map[string]string{
		`sdk = "unity"`:                                               `sdk: "unity" is neither`,
		`readiness_gates = ["muster/ready"]`:                          "keeps for its own",
		"readiness_gates = [\"a\"]\ndeletable_gates = [\"a\"]":        `deletable_gates: "a" is already`,
		`counter "seats" { count = 1001 }`:                            "outside 0 to 1000",
		`list "maps" { values = ["a", "a"] }`:                         "has a value twice",
		`health {}`:                                                   "heartbeats come through an SDK",
		"sdk = \"agones\"\nhealth { period = \"1ms\" }":               "health: period: 1ms is outside",
		`claim_ttl = "-1s"`:                                           "claim_ttl: -1s is outside",
		"sdk = \"agones\"\nenv = { AGONES_SDK_GRPC_PORT = \"9357\" }": "is set by muster",
	} {
		_, err := Parse("a.hcl", []byte("fleet \"arena\" {\ncommand = [\"arena\"]\n"+settings+"\n}"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestOtherSpellingsMeanTheSame(t *testing.T) {
	const fleet, job, queue = "fleet \"f\" {\ncommand = [\"x\"]\n", "job \"j\" {\ncommand = [\"x\"]\n", "queue \"q\" {\n"
	artifact := func(name, format string) string {
		return "artifact \"a\" {\nurl = \"https://example.com/" + name + "\"\nchecksum = \"sha256:" + strings.Repeat("0", 64) + "\"\nformat = " + format + "\n}"
	}
	for _, tc := range [][3]string{
		{fleet, `cpu = "500m"`, `cpu = 0.5`},
		{fleet, `cpu_limit = "1500m"`, `cpu_limit = 1.5`},
		{fleet, "env {\nA = \"b\"\nV = 1.10\n}", `env = { A = "b", V = "1.10" }`},
		{fleet, `env {}`, ``},
		{fleet, `meta { a = "b" }`, `meta = { a = "b" }`},
		{fleet, `resources { gpu = 1 }`, `resources = { gpu = 1 }`},
		{queue, `max { cpu = "50%" }`, `max = { cpu = "50%" }`},
		{fleet, `port "a_b" { protocol = "UDP" }`, `port "a_b" { protocol = "udp" }`},
		{fleet, `sdk = "Agones"`, `sdk = "agones"`},
		{fleet, `update { strategy = "Recreate" }`, `update { strategy = "recreate" }`},
		{fleet, `update { surge = 2.0 }`, `update { surge = 2 }`},
		{fleet, `pack = "True"`, `pack = true`},
		{queue, `order = "FIFO"`, `order = "fifo"`},
		{job, "schedule = \"@Daily \"\noverlap = \"Replace\"\ntime_zone = \"utc\"", "schedule = \"@daily\"\noverlap = \"replace\""},
		{job, artifact("a", `"ZIP"`), artifact("a", `"zip"`)},
		{job, artifact("A.ZIP", "null"), artifact("A.ZIP", `"zip"`)},
		{job, artifact("A.TAR.GZ", "null"), artifact("A.TAR.GZ", `"tar"`)},
	} {
		got, err := Parse("f.hcl", []byte(tc[0]+tc[1]+"\n}"))
		want, _ := Parse("f.hcl", []byte(tc[0]+tc[2]+"\n}"))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", tc[1], got, err, want)
		}
	}
	for settings, want := range map[string]string{
		"port \"a_b\" {}\nport \"a-b\" {}": "both be MUSTER_PORT_A_B",
		"env = { A = 1 }\nenv { B = 2 }":   "env is given twice",
	} {
		if got := refusal(t, "f.hcl", fleet+settings+"\n}"); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", settings, got, want)
		}
	}
}

func TestOtherSystemsFilesAreRecognised(t *testing.T) {
	for text, want := range map[string]string{
		"job \"web\" {\n group \"g\" {\n task \"t\" { driver = \"${var.d}\" }\n }\n}": "from-nomad.md",
		`{"Job": {"ID": "web", "TaskGroups": []}}`:                                    "from-nomad.md",
		"version: '3'\nservices: # all\n  queue:\n    image: redis\n":                 "from-compose.md",
		`{"services": {"web": {"image": "nginx"}}}`:                                   "from-compose.md",
		"---\napiVersion: \"agones.dev/v1\"\nkind: Fleet\n":                           "from-agones.md",
		`{"apiVersion": "autoscaling.agones.dev/v1", "kind": "FleetAutoscaler"}`:      "from-agones.md",
		"apiVersion: apps/v1\nkind: Deployment\n":                                     "a Kubernetes manifest",
		"job \"j\" {\n# task \"t\"\nfile \"f\" {\ncontent = <<E\nservices:\nE\n}\n}":  "give the program",
	} {
		if got := refusal(t, "f", text); !strings.Contains(got, want) || !DescribesWork([]byte(text)) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	if config := `{"services": [{"name": "web", "meta": {"image": "a", "job": "b"}}]}`; DescribesWork([]byte(config)) {
		t.Errorf("%s is taken for a workload file", config)
	}
}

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
		_, err := Parse("a.hcl", []byte("job \"a\" {\ncommand = [\"true\"]\n"+settings+"\n}\n"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestBadSettingOfAProcessIsShownWithItsLine(t *testing.T) {
	const program, image = "job \"j\" {\ncommand = [\"x\"]", "job \"j\" {\nimage = \"x\""
	for _, tc := range [][3]string{
		{program, `network = "bridge"`, `neither "host" nor "private"`},
		{program, `port "p" { to = 65536 }`, `outside 1 to 65535`},
		{program, `port "p" { to = 80 }` + "\nnetwork = \"host\"", `remove either to or`},
		{program, `stop_signal = "SIGSTAHP"`, `is not a signal`},
		{program, `stop_signal = "0"`, `is not a signal`},
		{program, `workdir = "/$(MUSTER_INDEX)"`, `MUSTER_INDEX`},
		{program, `user = "a:b"`, `in an image "1000:1000"`},
		{program, `capabilities = ["KILL"]`, `image`},
		{program, `file "/etc/f" { content = "x" }`, `home`},
		{image, `capabilities = ["SYS_PTRAC"]`, `Did you mean "SYS_PTRACE"?`},
		{image, `file "/proc/f" { content = "x" }`, `the mount on /proc would hide it`},
		{image, `file "f" { mode = "rw" }`, `not permissions in octal`},
		{image, `file "f" { mode = "4755" }`, `not permissions in octal`},
	} {
		if got := refusal(t, "f.hcl", tc[0]+"\n"+tc[1]+"\n}"); !strings.HasPrefix(got, "f.hcl:3: ") || !strings.Contains(got, tc[2]) {
			t.Errorf("%s: got\n%s\nwant line 3, with %s", tc[1], got, tc[2])
		}
	}
}
