package definition

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs"
)

func readFile(t *testing.T, text string) (set Set, _ error) {
	t.Helper()
	dir := t.TempDir()
	testutil.Must(t, os.WriteFile(filepath.Join(dir, "web.hcl"), []byte(text), 0o600))
	err := set.AddPath(dir)
	return set, err
}

func mustParse(t *testing.T, body string) *Service {
	t.Helper()
	s, err := ParseService([]byte(body))
	testutil.Must(t, err)
	return s
}

func TestEachSpellingGivesTheSameService(t *testing.T) {
	want := mustParse(t, `{"Name": "web", "Port": 80, "EnableTagOverride": true, "Meta": {"My_Key": "x"}, "Weights": {"Passing": 3, "Warning": 1},
		"Checks": [{"HTTP": "http://localhost", "Header": {"x_a": ["1"]}, "Interval": 5000000000}, {"CheckID": "beat", "TTL": "1m"}]}`)
	if want.Meta["My_Key"] != "x" || want.Checks[0].Header["x_a"] == nil || want.Checks[0].ID != "service:web:1" || want.Checks[1].ID != "beat" {
		t.Fatalf("got %+v", want)
	}
	for name, text := range map[string]string{
		"HCL": `log_level = "debug"
			service {
				name = "web"
				port = 80
				enable_tag_override = true
				meta { My_Key = "x" }
				weights { passing = 3 }
				check {
					http = "http://localhost"
					header { x_a = ["1"] }
					interval = "5s"
				}
				check {
					id = "beat"
					ttl = "1m"
				}
			}`,
		"JSON": `{"services": [{"NAME": "web", "port": 80.0, "enableTagOverride": true, "meta": [{"My_Key": "x"}], "weights": {"passing": 3}, "tags": null,
			"check": {"http": "http://localhost", "header": {"x_a": ["1"]}, "interval": "5s"}, "checks": [{"check_id": "beat", "ttl": "60s"}]}]}`,
	} {
		set, err := readFile(t, text)
		if err != nil || len(set.Services) != 1 || !reflect.DeepEqual(&set.Services[0], want) {
			t.Errorf("%s: got %+v and %v, want %+v", name, set, err, want)
		}
	}
}

func TestAServiceSurvivesItsOwnJSON(t *testing.T) {
	first := mustParse(t, `{"name": "web", "port": 80, "check": {"args": ["true"], "interval": "1s"},
		"connect": {"sidecar_service": {"proxy": {"config": {"b_c": [1, true, null]}, "upstreams": [{"destination_name": "db", "local_bind_port": 1}]}}}}`)
	body, err := json.Marshal(first)
	testutil.Must(t, err)
	if second := mustParse(t, string(body)); !reflect.DeepEqual(first, second) {
		t.Errorf("%s became %+v", body, second)
	}
}

func TestSidecarTakesAfterItsService(t *testing.T) {
	sidecar, err := mustParse(t, `{"ID": "w1", "Name": "web", "Port": 80, "Tags": ["a"], "Connect": {"SidecarService": {}}}`).Sidecar(21000)
	want := &structs.NodeService{
		Kind: structs.KindConnectProxy, ID: "w1-sidecar-proxy", Service: "web-sidecar-proxy", Tags: []string{"a"}, Port: 21000,
		Proxy:   &structs.Proxy{DestinationServiceName: "web", DestinationServiceID: "w1", LocalServiceAddress: "127.0.0.1", LocalServicePort: 80},
		Weights: structs.DefaultWeights, Owner: structs.OwnedByAgent,
	}
	if err != nil || !reflect.DeepEqual(sidecar.Record(), want) {
		t.Fatalf("got %+v and %v", sidecar, err)
	}
	if c := sidecar.Checks; len(c) != 2 || c[0].TCP != "127.0.0.1:21000" || c[1].AliasService != "w1" {
		t.Errorf("its checks are %+v", c)
	}
}

func TestEmptySettingsOfOtherKindsPass(t *testing.T) {
	mustParse(t, `{"Name": "a", "Check": {"TCP": "x", "Interval": "1s", "Method": "", "Shell": null, "Header": {}, "GRPCUseTLS": false, "TLSSkipVerify": true}}`)
}

func TestRefusals(t *testing.T) {
	for body, want := range map[string]string{
		`name = "web"`:                     "must be a JSON object",
		`{"Port": 80}`:                     "Must provide service name",
		`{"Name": "a", "Prot": 80}`:        `Did you mean "Port"?`,
		`{"name": "a", "socketpth": ""}`:   `Did you mean "socket_path"?`,
		`{"Name": "a", "Port": "80"}`:      "Port must be a number, not a string",
		`{"Name": "a", "Port": 1.5}`:       "not a whole number",
		`{"Name": "a", "Name": "b"}`:       "given twice",
		`{"Name": "a", "Tags": "x"}`:       "Tags must be a list",
		`{"Name": "consul"}`:               "the servers' own",
		`{"Name": "a", "Address": "[::]"}`: "[::]",
		`{"Name": "a", "Namespace": "x"}`:  `namespace "x" is not served`,
		`{"Name": "a", "Weights": {}}`:     "at least 1",

		`{"Name": "a", "Meta": {"consul-x": ""}}`:                                 "reserved",
		`{"Name": "a", "Checks": [{}]}`:                                           "needs one of",
		`{"Name": "a", "Check": {"TCP": "x"}}`:                                    "needs an Interval",
		`{"Name": "a", "Check": {"TTL": "soon"}}`:                                 "not a duration",
		`{"Name": "a", "Check": {"TTL": "-1s"}}`:                                  "negative",
		`{"Name": "a", "Check": {"TTL": "1s", "TCP": "x"}}`:                       "both tcp and ttl",
		`{"Name": "a", "Check": {"TTL": "1s", "ID": "serfHealth"}}`:               "the leader's own",
		`{"Name": "a", "Check": {"TCP": "x", "Interval": 1, "Method": "GET"}}`:    "Method applies only to http",
		`{"Name": "a", "Check": {"TTL": 1, "TCPUseTLS": true}}`:                   "TCPUseTLS applies only to tcp",
		`{"Name": "a", "Check": {"TCP": "x", "Interval": 1, "Shell": "/bin/sh"}}`: "only Docker checks",
		`{"Name": "a", "Check": {"DockerContainerID": "c"}}`:                      `"docker", "exec", "c"`,
		`{"Name": "a", "Checks": [{"ID": "c", "TTL": 1}, {"ID": "c", "TTL": 1}]}`: "two checks",
		`{"Name": "a", "Connect": {"SidecarService": {"ID": "x"}}}`:               "leave it out",
		`{"Name": "a", "Connect": {"SidecarService": {"Port": -2}}}`:              "port -2",
	} {
		if _, err := ParseService([]byte(body)); structs.CodeOf(err) != structs.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestAFilesMistakeHasItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"service {\n  name = \"a\"\n  prot = 1\n}":      `web.hcl:3: "prot" is not a setting of service. Did you mean "port"?`,
		"\nchecks = [\n{ name = \"a\"\n tcp = \"x\" }]": `web.hcl:3: check "a" needs an Interval`,
	} {
		_, err := readFile(t, text)
		testutil.ErrorContains(t, err, want)
	}
}

// checkStored checks that a definition survives the form in which an agent keeps it on disk.
func checkStored[T any](t *testing.T, parse func([]byte) (*T, error), body []byte) {
	def, err := parse(body)
	if err != nil {
		if code := structs.CodeOf(err); code != structs.Invalid && code != structs.TooLarge {
			t.Errorf("the error is not a refusal: %v", err)
		}
		return
	}
	stored, err := json.Marshal(def)
	testutil.Must(t, err)
	var read T
	err = json.Unmarshal(stored, &read)
	if again, _ := json.Marshal(&read); err != nil || !bytes.Equal(again, stored) {
		t.Errorf("it is stored as %s, and read as %s, %v", stored, again, err)
	}
}

func FuzzDefinition(f *testing.F) {
	for _, seed := range []string{
		`{"Name": "web", "Port": 80, "Tags": ["a"], "Meta": {"k": null}, "Weights": {"Passing": 3}, "Check": {"TTL": 5000000000}}`,
		`{"name": "web", "ports": [{"name": "a", "port": 1, "default": true}], "tagged_addresses": {"lan": {"address": "a"}}}`,
		`{"Name": "web", "Port": 1, "Connect": {"SidecarService": {"Proxy": {"Upstreams": [{"DestinationName": "db", "Config": {"a": [1e3]}}]}}}}`,
		`{"Name": "p", "Kind": "connect-proxy", "Port": 1, "Proxy": {"DestinationServiceName": "web", "Expose": {"Paths": [{}]}}}`,
		`{"Name": "up", "HTTP": "http://localhost", "Header": {"a": ["1"]}, "Interval": "1s", "DeregisterCriticalServiceAfter": "1m"}`,
		`{"Name": "up", "Args": ["true"], "Interval": "1s"}`, `{"Name": "a", "Checks": [null], "Weights": []}`, `{"Name": "a", "Tags": [null]}`, `{`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		checkStored(t, ParseService, body)
		checkStored(t, ParseCheck, body)
	})
}
