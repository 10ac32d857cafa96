package workload

import (
	"reflect"
	"strings"
	"testing"
)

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
