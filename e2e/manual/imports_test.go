package manual

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// layers is the architecture page's table. A package belongs to the longest folder that holds it.
var layers = []string{".", "command", "agent", "agent/frontend", "agent/node", "server", "server/consensus", "fsm", "api", "rpc", "structs", "internal"}

func within(pkg, folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") }

func layerOf(pkg string) int {
	for i, folder := range slices.Backward(layers) {
		if within(pkg, folder) {
			return i
		}
	}
	return -1
}

// whyNotImport returns the rule that forbids a file to import a package, if there is one.
func whyNotImport(file, imported string) string {
	from := path.Dir(file)
	to, ours := strings.CutPrefix(imported, ModulePath)
	switch {
	case strings.HasPrefix(imported, "github.com/hashicorp/raft") && !within(from, "server/consensus") && file != "fsm/fsm.go":
		return "only server/consensus and the state machine's adapter know Raft"
	case !ours:
		return ""
	case layerOf(from) < 0 || layerOf(to) < 0:
		return "each package belongs to one of the layers"
	case (to == "agent" || to == "server") && within(from, to) && from != "server/servertest":
		return "the parts do not know the wiring"
	case within(from, "agent/frontend") && layers[layerOf(to)] == "agent":
		return "" // the front ends serve the agent's configuration, gossip, services and cache
	case layerOf(to) < layerOf(from):
		return "imports point down the layers"
	case within(from, "command") && within(to, "server"):
		return "the command line reaches a cluster only through api"
	}
	return ""
}

func TestImportsPointDown(t *testing.T) {
	t.Parallel()
	checked := 0
	Must(t, fs.WalkDir(os.DirFS(ModuleRoot), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata" || name == "e2e" || name == "examples" || name == "compat" || name == ".git" && entry.IsDir():
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		// Parsing, unlike go list, also sees the files for other systems.
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(ModuleRoot, name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			if strings.HasPrefix(imported, ModulePath) {
				checked++
			}
			if rule := whyNotImport(name, imported); rule != "" {
				t.Errorf("%s imports %s, but %s", name, imported, rule)
			}
		}
		return nil
	}))
	if checked == 0 {
		t.Errorf("no file imports anything under %s", ModulePath)
	}
}

func TestImportRules(t *testing.T) {
	t.Parallel()
	const raft, ours = "github.com/hashicorp/raft", ModulePath
	for pair, allowed := range map[[2]string]bool{
		{"agent/frontend/dns", ours + "rpc"}: true, {"server", ours + "server/job"}: true, {"server/job", ours + "internal/dirty"}: true,
		{"agent/frontend/dns", ours + "agent/cache"}: true, {"agent/frontend/dns", ours + "agent"}: false,
		{"agent/node/runner", ours + "agent/cache"}: false, {"agent/node/runner", ours + "agent/frontend/dns"}: false,
		{"server/gc", ours + "server/consensus"}: true, {"server/consensus", ours + "server/gc"}: false,
		{"fsm", ours + "server"}: false, {"structs/workload", ours + "api"}: false, {"server/job", ours + "server"}: false,
		{"command", ours + "server"}: false, {"util", ours + "structs"}: false, {"agents", ours + "structs"}: false,
		{"server/consensus/store", raft}: true, {"server", raft}: false, {"server/membership", raft + "-autopilot"}: false, {"fsm", raft}: false,
	} {
		if rule := whyNotImport(pair[0]+"/file.go", pair[1]); (rule == "") != allowed {
			t.Errorf("%s importing %s: got the rule %q, want allowed to be %t", pair[0], pair[1], rule, allowed)
		}
	}
}
