package compose

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/workload"
)

// files is a project's directory.
type files map[string]string

func (f files) write(t testing.TB) Options {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "Shop")
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return Options{Files: []string{filepath.Join(dir, "compose.yaml")}, Memory: DefaultMemory}
}

// converted is a result as muster reads it.
type converted struct {
	*Result
	t     *testing.T
	specs map[string]structs.Spec
}

func convert(t *testing.T, options Options) converted {
	t.Helper()
	result, err := Convert(options)
	if err != nil {
		t.Fatal(err)
	}
	file, err := workload.Parse("result.hcl", result.Text)
	if err != nil {
		t.Fatalf("%v\n%s", err, result.Text)
	}
	c := converted{result, t, map[string]structs.Spec{}}
	for _, spec := range file.Specs {
		if err := spec.CheckSharing(); err != nil {
			t.Error(err)
		}
		c.specs[spec.Name] = spec
	}
	return c
}

func convertText(t *testing.T, text string) converted {
	t.Helper()
	return convert(t, files{"compose.yaml": text}.write(t))
}

func (c converted) warns(parts ...string) {
	c.t.Helper()
	for _, part := range parts {
		if !slices.ContainsFunc(c.Warnings, func(warning string) bool { return strings.Contains(warning, part) }) {
			c.t.Errorf("no warning has %q:\n%s", part, strings.Join(c.Warnings, "\n"))
		}
	}
}

func (c converted) dropped() (names []string) {
	for _, warning := range c.Warnings {
		if name, _, ok := strings.Cut(warning, " is not carried over"); ok {
			names = append(names, name)
		}
	}
	return names
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func TestTheLayoutIsTidy(t *testing.T) {
	got := convertText(t, `
services:
  web:
    image: web:1
    mem_limit: 1.5g
    tty: true
    environment: {MODE: live, a.b: 1}
    ports: ["8080:80"]
    configs: [{source: conf, target: /etc/web.conf}]
configs:
  conf: {content: "a {\n  b\n}\n"}`)
	equal(t, string(got.Text), `# Converted from the Compose project shop.

fleet "web" {
  image  = "web:1"
  memory = "1536MiB"

  env = {
    MODE  = "live"
    "a.b" = "1"
  }

  file "/etc/web.conf" {
    content = <<-EOT
      a {
        b
      }
    EOT
  }

  port "tcp-8080" {
    static = 8080
    to     = 80
  }
  # The next container may need the port of the last.
  update { unavailable = 1 }

  # tty is not carried over
}
`)
	equal(t, got.Warnings, []string{"web: tty is not carried over"})
}

func TestEveryKeyThatIsNotTakenIsNamed(t *testing.T) {
	got := convertText(t, `
version: "3"
x-anchors: {}
of_the_future: 1
services:
  web:
    image: web
    of_the_future: {a: 1}
    Image: other
    x-note: 1
    restart: "no"
    pids_limit: -1
    ports: ["127.0.0.1:80-81:80-81", {target: 9, app_protocol: http}]
    volumes: ["data:/data:ro,nocopy", "/srv:/srv:rshared", {type: tmpfs, target: /t, tmpfs: {size: 1m}}]
    secrets: [{source: key, uid: "7"}]
    networks: {back: {ipv4_address: 10.0.0.2, aliases: [www]}}
    healthcheck: {test: "true", of_the_future: 1}
    depends_on: {db: {condition: service_started, restart: true}}
    deploy: {replicas: 1, placement: {constraints: [a==b]}, resources: {reservations: {memory: 1m, devices: [{capabilities: [gpu]}]}}}
  db: {image: db}
  debug: {image: debug, profiles: [tools]}
volumes: {data: {driver: nfs}, unused: }
secrets: {key: {file: key, labels: {a: b}}}
networks: {back: }`)
	equal(t, got.dropped(), []string{
		"services.debug", "networks", "of_the_future", "secrets.key.labels", "volumes.data.driver", "volumes.unused",
		"web: networks", "web: Image", "web: depends_on.db.restart", "web: deploy.placement", "web: deploy.resources.reservations.devices",
		"web: healthcheck.of_the_future", "web: networks.back.ipv4_address", "web: of_the_future", "web: pids_limit", "web: ports.app_protocol",
		"web: ports.host_ip", "web: restart", "web: secrets.uid", "web: volumes.bind.propagation", "web: volumes.read_only",
		"web: volumes.tmpfs.size", "web: volumes.volume.nocopy", "web: x-note",
	})
	for _, name := range got.dropped() {
		if comment := "# " + strings.TrimPrefix(name, "web: ") + " is not carried over"; !strings.Contains(string(got.Text), comment) {
			t.Errorf("the file lacks %q", comment)
		}
	}
}

func TestABuiltServiceIsRefusedUntilItHasAnImage(t *testing.T) {
	options := files{"compose.yaml": "services: {web: {build: {args: [TOKEN=hush]}, command: serve}}"}.write(t)
	result, err := Convert(options)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := workload.Parse("result.hcl", result.Text); err == nil || result.Check() != nil || strings.Contains(string(result.Text), "hush") {
		t.Errorf("got %v and %v for\n%s", err, result.Check(), result.Text)
	}
	converted{Result: result, t: t}.warns("-image web=IMAGE")

	options.Images = map[string]string{"web": "example.com/web:1"}
	got := convert(t, options)
	equal(t, got.specs["web"].Template.Image, "example.com/web:1")
	equal(t, got.dropped(), []string{"web: build"})

	options.Images = map[string]string{"wbe": "web"}
	if _, err := Convert(options); err == nil || !strings.Contains(err.Error(), `"wbe"`) {
		t.Errorf("got %v", err)
	}
}

func TestCheckFindsWhatMusterWouldRefuse(t *testing.T) {
	result, err := Convert(files{"compose.yaml": "services: {a: {image: a, depends_on: [b]}, b: {image: b, depends_on: [a]}}"}.write(t))
	if err != nil {
		t.Fatal(err)
	}
	if err := result.Check(); err == nil || !strings.Contains(err.Error(), "each waits for the next") {
		t.Errorf("got %v", err)
	}
}

func TestProcessSettings(t *testing.T) {
	got := convertText(t, `
services:
  split: {image: i, command: "sh -c 'echo \"a b\"'", user: "7:8", working_dir: /w, stop_signal: SIGINT, stop_grace_period: 1m30s, init: true}
  own: {image: i, entrypoint: /run -v, cap_add: [CHOWN], cap_drop: [ALL]}
  none: {image: i, entrypoint: [], command: [ls], cap_add: [ALL], cap_drop: [KILL]}
  blank: {image: i, entrypoint: ""}
  empty: {image: i, command: []}
  unset: {image: i, entrypoint: null, command: null}`)
	split, own, none := got.specs["split"].Template, got.specs["own"].Template, got.specs["none"].Template
	equal(t, split.Command, []string{"sh", "-c", `echo "a b"`})
	equal(t, []string{split.User, split.Workdir, split.StopSignal, split.Grace.String()}, []string{"7:8", "/w", "SIGINT", "1m30s"})
	equal(t, [][]string{own.Entrypoint, own.Command, own.Capabilities}, [][]string{{"/run", "-v"}, nil, {"-ALL", "CHOWN"}})
	equal(t, [][]string{none.Entrypoint, none.Command, none.Capabilities}, [][]string{{""}, {"ls"}, {"ALL", "-KILL"}})
	equal(t, got.specs["unset"].Template.Entrypoint, nil)
	equal(t, got.dropped(), []string{"empty: command"})
	got.warns("blank: an empty entrypoint")
}

func TestLimitsAndReplicas(t *testing.T) {
	got := convertText(t, `
services:
  old: {image: i, cpus: 0.05, mem_limit: 100000001, pids_limit: 50, scale: 0}
  new:
    image: i
    deploy: {replicas: "${N:-3}", resources: {limits: {cpus: "1.5", memory: 64M}, reservations: {cpus: "0.25", memory: 32M}}}
  free: {image: i, deploy: {mode: global}}
  large: {image: i, mem_reservation: 2g}`)
	old, current := got.specs["old"], got.specs["new"]
	equal(t, old.Template.Resources, structs.Resources{CPU: 50, Memory: 100000001})
	equal(t, current.Template.Resources, structs.Resources{CPU: 250, Memory: 64 * structs.MiB})
	equal(t, []int{*old.Count, *current.Count, old.Template.Processes, int(old.Template.CPULimit), int(current.Template.CPULimit)}, []int{0, 3, 50, 50, 1500})
	equal(t, got.specs["free"].EveryNode, true)
	equal(t, got.specs["free"].Template.Resources.Memory, DefaultMemory)
	equal(t, got.specs["large"].Template.Resources.Memory, 2048*structs.MiB)
	got.warns("each container of free gets 1GiB", "large: its reservation")
	equal(t, got.dropped(), nil)
}

func TestOrderAndChecks(t *testing.T) {
	got := convertText(t, `
services:
  db: {image: i, healthcheck: {test: "up || exit $$(code)", interval: 5s, start_period: 1m}}
  cache: {image: i, healthcheck: {test: [CMD, ping, -v], timeout: 1s, retries: 9}}
  off: {image: i, healthcheck: {test: [NONE]}}
  migrate: {image: i, restart: "on-failure:4", healthcheck: {test: "true"}, depends_on: {db: {condition: service_healthy}}}
  web:
    image: i
    restart: always
    links: [cache]
    depends_on:
      migrate: {condition: service_completed_successfully}
      "off": {condition: service_healthy}
      debug: {condition: service_started, required: false}`)
	db, cache := got.specs["db"].Template.Checks[0], got.specs["cache"].Template.Checks[0]
	equal(t, db, structs.Check{Name: "health", Command: []string{"/bin/sh", "-c", "up || exit $$(code)"}, Interval: 5 * structs.Second, Timeout: 30 * structs.Second, Failures: 3})
	equal(t, cache, structs.Check{Name: "health", Command: []string{"ping", "-v"}, Interval: 30 * structs.Second, Timeout: structs.Second, Failures: 9})
	equal(t, got.specs["off"].Template.Checks, nil)
	equal(t, got.specs["migrate"].Kind, structs.Job)
	equal(t, got.specs["migrate"].Retries, 4)
	equal(t, got.specs["web"].After, []string{"cache", "migrate", "off"})
	equal(t, got.dropped(), []string{"migrate: healthcheck"})
	got.warns("web: it waits until cache is healthy", "web: it waits only until off has started")
}

func TestProfiles(t *testing.T) {
	options := files{"compose.yaml": "services: {web: {image: i}, debug: {image: i, profiles: [tools], env_file: gone}}"}.write(t)
	convert(t, options).warns("services.debug is not carried over: it needs -profile tools")
	options.Profiles = []string{"tools"}
	if _, err := Convert(options); err == nil || !strings.Contains(err.Error(), "services.debug.env_file") {
		t.Errorf("got %v", err)
	}
}

func TestStorage(t *testing.T) {
	options := files{"compose.yaml": `
services:
  a:
    image: i
    tmpfs: /run
    volumes: [/code/modules, ./src:/code, "/etc/a/:/etc/a:ro", DB_data:/data, /var/cache/, /srv/own:/own]
  b: {image: i, volumes: [DB_data:/data, ./src/b:/b]}
volumes: {DB_data: }`}.write(t)
	got, dir := convert(t, options), filepath.Dir(options.Files[0])
	a := got.specs["a"].Template
	equal(t, a.Mounts, []structs.Mount{
		{Target: "/code", Source: dir + "/src", Shared: new(true)}, {Target: "/etc/a", Source: "/etc/a", ReadOnly: true}, {Target: "/own", Source: "/srv/own"},
	})
	equal(t, a.Volumes, []structs.Volume{{Name: "db-data", Path: "/data"}, {Name: "var-cache", Path: "/var/cache"}})
	equal(t, a.Scratch, []string{"/run"})
	got.warns("a: volumes is not carried over: /code/modules lies within /code", "a: the volume DB_data is no longer shared with b", "/srv/own must exist", "a: tmpfs becomes scratch")
}

func TestAValueThatEqualsASecretByChanceStays(t *testing.T) {
	web := convert(t, files{".env": "PASSWORD=postgres", "compose.yaml": `
services: {web: {image: i, environment: [USER=postgres, "PASS=${PASSWORD}"]}}
secrets: {db: {environment: PASSWORD}}`}.write(t)).specs["web"].Template
	equal(t, web.Env, map[string]string{"USER": "postgres"})
	equal(t, web.EnvSecret, map[string]string{"PASS": "shop/db"})
}

func TestConfigsAndSecrets(t *testing.T) {
	options := files{"it's.txt": "hush-1", "text": "a \r\nb", "binary": "\xff", ".env": "TOKEN=hush-2\nMOTD=hi", "compose.yaml": `
services:
  web:
    image: i
    environment: {TOKEN: , COPY: "${TOKEN}", URL: "db://${TOKEN}@db"}
    command: [serve, "-p${TOKEN}"]
    labels: {note: "${TOKEN}"}
    configs: [text, binary, {source: motd, target: /etc/motd, mode: 0440}]
    secrets: [key, {source: token, target: other, mode: 0400}, {source: theirs, target: /etc/theirs}]
configs: {text: {file: text}, binary: {file: binary}, motd: {environment: MOTD}}
secrets: {key: {file: "it's.txt"}, token: {environment: TOKEN}, theirs: {external: true, name: team/theirs}}`}.write(t)
	got, dir := convert(t, options), filepath.Dir(options.Files[0])
	web := got.specs["web"].Template
	equal(t, web.Files, []structs.File{
		{Path: "/text", Content: "a \r\nb"}, {Path: "/etc/motd", Content: "hi", Mode: "0440"},
		{Path: "/run/secrets/key", Secret: "shop/key"}, {Path: "/run/secrets/other", Secret: "shop/token", Mode: "0400"}, {Path: "/etc/theirs", Secret: "team/theirs"},
	})
	equal(t, web.Mounts, []structs.Mount{{Target: "/binary", Source: dir + "/binary", ReadOnly: true}})
	equal(t, web.EnvSecret, map[string]string{"TOKEN": "shop/token", "COPY": "shop/token", "SECRET_TOKEN": "shop/token"})
	equal(t, web.Command, []string{"serve", "-p$(SECRET_TOKEN)"})
	got.warns("<the secret token> stands where no secret can go")
	equal(t, web.Env, map[string]string{"URL": "db://$(SECRET_TOKEN)@db"})
	got.warns(`muster secret put -raw shop/key '@`+dir+`/it'\''s.txt'`, "muster secret put shop/token", "muster secret put -raw team/theirs -")
	equal(t, got.dropped(), nil)
	if all := string(got.Text) + strings.Join(got.Warnings, ""); strings.Contains(all, "hush") {
		t.Errorf("a secret is printed:\n%s", all)
	}
}
