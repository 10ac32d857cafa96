package main

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// declaration is a named type in the source.
type declaration struct {
	pkg string
	*ast.TypeSpec
	doc *ast.CommentGroup
	// constants is the first group of constants that have the type, or nil.
	constants *ast.GenDecl
}

// readPackages returns the types by names such as "view.Page".
func readPackages(root string, dirs ...string) (map[string]*declaration, error) {
	declared, files := map[string]*declaration{}, token.NewFileSet()
	for _, dir := range dirs {
		paths, _ := filepath.Glob(filepath.Join(root, dir, "*.go")) // the pattern is well formed
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			file, err := parser.ParseFile(files, path, nil, parser.ParseComments|parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			readFile(declared, filepath.Base(dir), file)
		}
	}
	return declared, nil
}

func readFile(declared map[string]*declaration, pkg string, file *ast.File) {
	own := map[string]*declaration{}
	for _, decl := range file.Decls {
		group, ok := decl.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range group.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				d := &declaration{pkg: pkg, TypeSpec: spec, doc: cmp.Or(spec.Doc, group.Doc)}
				own[spec.Name.Name], declared[pkg+"."+spec.Name.Name] = d, d
			case *ast.ValueSpec:
				if d := own[types.ExprString(spec.Type)]; d != nil && group.Tok == token.CONST {
					d.constants = cmp.Or(d.constants, group)
				}
			}
		}
	}
}

// qualified returns the name of a type that package pkg refers to, such as "structs.Time".
func qualified(pkg string, expr ast.Expr) string {
	switch e := expr.(type) {
	case *ast.Ident:
		return pkg + "." + e.Name
	case *ast.IndexExpr:
		return qualified(pkg, e.X)
	}
	return types.ExprString(expr)
}

// field is a field of a struct, as encoding/json sees it.
type field struct {
	// name is that in JSON. It is empty for an embedded struct.
	name, goName string
	pkg          string
	typ          ast.Expr
	doc          *ast.CommentGroup
	// optional means that JSON leaves out its zero value.
	optional bool
}

func (d *declaration) fields() (fields []field) {
	for _, f := range d.Type.(*ast.StructType).Fields.List {
		var tag string
		if f.Tag != nil {
			tag = reflect.StructTag(strings.Trim(f.Tag.Value, "`")).Get("json")
		}
		if tag == "-" {
			continue
		}
		name, option, _ := strings.Cut(tag, ",")
		if len(f.Names) == 0 {
			embedded := f.Type
			if pointer, ok := embedded.(*ast.StarExpr); ok {
				embedded = pointer.X
			}
			fields = append(fields, field{pkg: d.pkg, typ: embedded, doc: f.Doc})
		}
		doc := f.Doc
		for _, id := range f.Names {
			if id.IsExported() {
				fields = append(fields, field{cmp.Or(name, id.Name), id.Name, d.pkg, f.Type, doc, strings.HasPrefix(option, "omit")})
				doc = nil
			}
		}
	}
	return fields
}

func (d *declaration) isStruct() bool {
	_, ok := d.Type.(*ast.StructType)
	return ok
}
