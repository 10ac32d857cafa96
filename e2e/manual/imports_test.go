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

// whyNotImport returns the rule that forbids one package to import another, if there is one.
func whyNotImport(from, to string) string {
	within := func(pkg string, folders ...string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
	}
	layer := func(pkg string) int { return slices.IndexFunc(Layers, func(l string) bool { return within(pkg, l) }) }
	switch {
	case layer(from) < 0 || layer(to) < 0:
		return "each package belongs to one of the layers"
	case layer(to) < layer(from):
		return "imports point down the layers"
	case to == "server" && within(from, "server/scheduler", "server/fleet", "server/job"):
		return "the scheduler and the masters do not know the server"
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
			if to, ours := strings.CutPrefix(imported, ModulePath); ours {
				checked++
				if rule := whyNotImport(path.Dir(name), to); rule != "" {
					t.Errorf("%s imports %s, but %s", name, to, rule)
				}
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
	for pair, allowed := range map[[2]string]bool{
		{"agent/frontend/dns", "rpc"}: true, {"server", "server/job"}: true, {"server/job", "internal/dirty"}: true,
		{"fsm", "server"}: false, {"structs/workload", "api"}: false, {"server/job", "server"}: false,
		{"command", "server"}: false, {"util", "structs"}: false, {"agents", "structs"}: false,
	} {
		if rule := whyNotImport(pair[0], pair[1]); (rule == "") != allowed {
			t.Errorf("%s importing %s: got the rule %q, want allowed to be %t", pair[0], pair[1], rule, allowed)
		}
	}
}
