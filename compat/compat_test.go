package compat

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// witness collects what a check would have failed a test with.
type witness struct {
	testing.TB
	complaint string
}

func (w *witness) Errorf(format string, args ...any) { w.complaint += fmt.Sprintf(format, args...) }

func complaint(t *testing.T, recorded, offered []string) string {
	w, path := &witness{TB: t}, filepath.Join(t.TempDir(), "baseline.txt")
	writeLines(t, path, recorded)
	compare(w, path, offered, "")
	return w.complaint
}

func TestOnlyALostLineFails(t *testing.T) {
	recorded := []string{"kv get", "kv get -keys"}
	if got := complaint(t, recorded, []string{"kv put", "kv get -keys", "kv get"}); got != "" {
		t.Errorf("an addition fails: %s", got)
	}
	if got := complaint(t, recorded, []string{"kv get", "kv get -names"}); !strings.Contains(got, "\nkv get -keys\n") {
		t.Errorf("a renamed flag gives %q", got)
	}
	if complaint(t, nil, recorded) == "" {
		t.Error("an empty baseline passes")
	}
}

func TestFacts(t *testing.T) {
	got := Facts(t, "v", struct {
		Ports map[string][]uint64
		Name  string
		None  *int
	}{Ports: map[string][]uint64{"http": {80, 1<<63 + 1}}})
	if want := []string{`v.Name = ""`, "v.Ports.http[0] = 80", "v.Ports.http[1] = 9223372036854775809"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCompatibleGoClient(t *testing.T) {
	paths, err := filepath.Glob("../api/*.go")
	check(t, err)
	var offered []string
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			source, err := os.ReadFile(path)
			check(t, err)
			offered = append(offered, surface(t, string(source))...)
		}
	}
	Baseline(t, "api", offered)
}

func TestWhatBreaksAGoProgramIsSeen(t *testing.T) {
	const source = `package api
const Limit, other = 5, 6
var ErrGone error
type Phase string
type Sink interface{ Put(key string) }
type Client struct { Address string "json" ; secret int }
func (c *Client) Get(key string, n int) (value []byte, err error)
func Watch[T any](f func(got T))`
	for change, breaks := range map[[2]string]bool{
		{"secret int", "Token string"}: false, {"key string, n", "name string, count"}: false, {"got T", "T"}: false,
		{"other", "Other"}: false, {"var ", "func New()\nvar "}: false,
		{"= 5", "= 4"}: true, {"ErrGone", "errGone"}: true, {"Phase string", "Phase int"}: true, {"Address", "Host"}: true,
		{`"json"`, `"yaml"`}: true, {"n int", "n int64"}: true, {"value []byte, ", ""}: true, {"Get", "Read"}: true,
		{"Put(key string)", "Put(key string); Close()"}: true, {"T any", "T comparable"}: true,
	} {
		got := complaint(t, surface(t, source), surface(t, strings.Replace(source, change[0], change[1], 1)))
		if (got != "") != breaks {
			t.Errorf("%q in place of %q: want it to break %t, and got %q", change[1], change[0], breaks, got)
		}
	}
}

// surface has a line for each thing that a file exports. An interface is one line, since a new method breaks those who implement it.
func surface(t *testing.T, source string) (lines []string) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	check(t, err)
	ast.Inspect(file, func(node ast.Node) bool {
		if f, ok := node.(*ast.FuncType); ok {
			dropNames(f.Params)
			dropNames(f.Results)
		}
		return true
	})
	ast.Inspect(file, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			lines = append(lines, funcSurface(n)...)
		case *ast.TypeSpec:
			lines = append(lines, typeSurface(n)...)
		case *ast.ValueSpec:
			lines = append(lines, valueSurface(n)...)
		default:
			return true
		}
		return false
	})
	return lines
}

func dropNames(list *ast.FieldList) {
	if list == nil {
		return
	}
	var bare []*ast.Field
	for _, field := range list.List {
		for range max(1, len(field.Names)) {
			bare = append(bare, &ast.Field{Type: field.Type})
		}
	}
	list.List = bare
}

func constraints(params *ast.FieldList) (text string) {
	if dropNames(params); params != nil {
		for _, param := range params.List {
			text += "[" + types.ExprString(param.Type) + "]"
		}
	}
	return text
}

func funcSurface(f *ast.FuncDecl) []string {
	name, exported := f.Name.Name, f.Name.IsExported()
	if f.Recv != nil {
		receiver := types.ExprString(f.Recv.List[0].Type)
		name, exported = "("+receiver+") "+name, exported && token.IsExported(strings.TrimPrefix(receiver, "*"))
	}
	if !exported {
		return nil
	}
	return []string{"func " + name + constraints(f.Type.TypeParams) + strings.TrimPrefix(types.ExprString(f.Type), "func")}
}

func typeSurface(spec *ast.TypeSpec) []string {
	if !spec.Name.IsExported() {
		return nil
	}
	name := "type " + spec.Name.Name + constraints(spec.TypeParams)
	record, ok := spec.Type.(*ast.StructType)
	if !ok {
		return []string{name + " " + types.ExprString(spec.Type)}
	}
	lines := []string{name + " struct"}
	for _, field := range record.Fields.List {
		kind := types.ExprString(field.Type)
		if field.Tag != nil {
			kind += " " + field.Tag.Value
		}
		if len(field.Names) == 0 {
			lines = append(lines, name+" embeds "+kind)
		}
		for _, n := range field.Names {
			if n.IsExported() {
				lines = append(lines, name+" has "+n.Name+" "+kind)
			}
		}
	}
	return lines
}

func valueSurface(spec *ast.ValueSpec) (lines []string) {
	for i, name := range spec.Names {
		line := "value " + name.Name
		if spec.Type != nil {
			line += " " + types.ExprString(spec.Type)
		}
		if i < len(spec.Values) {
			if literal, ok := spec.Values[i].(*ast.BasicLit); ok {
				line += " = " + literal.Value
			}
		}
		if name.IsExported() {
			lines = append(lines, line)
		}
	}
	return lines
}
