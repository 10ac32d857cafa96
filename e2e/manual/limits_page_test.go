package manual

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// constants finds the values of the module's constants, exported or not. It checks a package
// without its dependencies, and passes over the errors that follow.
type constants map[string]*types.Package

func (known constants) Import(name string) (*types.Package, error) {
	if known[name] != nil {
		return known[name], nil
	}
	var sources []string
	if dir, ours := strings.CutPrefix(name, ModulePath); ours {
		paths, _ := filepath.Glob(filepath.Join(ModuleRoot, dir, "*.go")) // the pattern is valid
		for _, file := range paths {
			if !strings.HasSuffix(file, "_test.go") && !strings.HasSuffix(file, ".pb.go") {
				sources = append(sources, ReadText(file))
			}
		}
	} else if name == "time" {
		sources = []string{"package time; type Duration int64; const Millisecond, Second, Minute, Hour Duration = 1e6, 1e9, 60e9, 3600e9"}
	}
	set, files := token.NewFileSet(), make([]*ast.File, len(sources))
	for i, source := range sources {
		files[i], _ = parser.ParseFile(set, "", source, parser.SkipObjectResolution) // the build has checked it
	}
	config := types.Config{Importer: known, IgnoreFuncBodies: true, Error: func(error) {}}
	known[name], _ = config.Check(name, set, files, nil)
	return known[name], nil
}

// value takes a name such as agent/frontend/dns.maxQueries.
func (known constants) value(name string) (int64, error) {
	pkg, _ := known.Import(ModulePath + strings.TrimSuffix(name, path.Ext(name)))
	if c, ok := pkg.Scope().Lookup(path.Ext(name)[1:]).(*types.Const); ok {
		if value, exact := constant.Int64Val(constant.ToInt(c.Val())); exact {
			return value, nil
		}
	}
	return 0, fmt.Errorf("there is no constant %s", name)
}

func TestThePageOfLimitsAgreesWithTheCode(t *testing.T) {
	t.Parallel()
	units := map[string]int64{
		"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30,
		"ms": int64(time.Millisecond), "s": int64(time.Second), "min": int64(time.Minute), "h": int64(time.Hour),
	}
	page, known := ReadText(filepath.Join(ModuleRoot, "website", "limits.md")), constants{}
	figures := regexp.MustCompile(`([\d,]+) ?([A-Za-z]*)<!--(\S+\.\w+)-->`).FindAllStringSubmatch(page, -1)
	if len(figures) == 0 || len(figures) != strings.Count(page, "<!--") {
		t.Errorf("%d of the page's %d comments follow a figure", len(figures), strings.Count(page, "<!--"))
	}
	for _, figure := range figures {
		shown, _ := strconv.ParseInt(strings.ReplaceAll(figure[1], ",", ""), 10, 64) // a failure shows as a difference
		if value, err := known.value(figure[3]); err != nil || value != shown*units[figure[2]] {
			t.Errorf("the page has %s, and the code %d, %v", figure[0], value, err)
		}
	}
}
