// Package hcl1 reads the first version of HCL, and JSON, into one plain tree. Consul's
// config files and rules are written in them.
package hcl1

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/hashicorp/hcl/hcl/scanner"
	"github.com/hashicorp/hcl/hcl/token"
)

// maxDepth bounds nesting, since the parsers recurse.
const maxDepth = 32

// Kind is the form of a Value.
type Kind string

// The kinds, as they read in an error.
const (
	String Kind = "a string"
	Number Kind = "a number"
	Bool   Kind = "true or false"
	Null   Kind = "null"
	List   Kind = "a list"
	Object Kind = "a block"
)

// Value is one node of the tree. A block with labels is a chain of objects.
type Value struct {
	Kind Kind
	Line int
	// Key is the name of a value that is in an object.
	Key string
	// Text is a string's content, or a number or a boolean as it was written.
	Text string
	// Items are those of a list or an object, in order. An object may repeat a key.
	Items []Value
}

// Error is a problem at one line.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Errorf returns an *Error at the value's line.
func (v Value) Errorf(format string, args ...any) error {
	return &Error{Line: v.Line, Message: fmt.Sprintf(format, args...)}
}

// Objects returns the value if it is an object, and its items if it is a list of them.
func (v Value) Objects() ([]Value, error) {
	objects := []Value{v}
	if v.Kind == List {
		objects = v.Items
	}
	for _, object := range objects {
		if object.Kind != Object {
			return nil, object.Errorf("%s must be a block, not %s", v.Key, object.Kind)
		}
	}
	return objects, nil
}

// Parse reads text as JSON if it starts with '{', and otherwise as HCL. It returns an object, or an *Error.
func Parse(text []byte) (root Value, err error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff")) // rules also come inside requests, as their files were saved
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return parseJSON(text)
	}
	// The library panics on some literals that its own scanner accepts.
	defer func() {
		if problem := recover(); problem != nil {
			err = &Error{Line: 1, Message: fmt.Sprintf("a string cannot be read: %v", problem)}
		}
	}()
	if err := screen(text); err != nil {
		return root, err
	}
	file, err := parser.Parse(text)
	if at, ok := errors.AsType[*parser.PosError](err); ok {
		return root, &Error{Line: at.Pos.Line, Message: at.Err.Error()}
	} else if err != nil {
		return root, &Error{Line: 1 + strings.Count(string(text), "\n"), Message: err.Error()}
	}
	return convert(&ast.ObjectType{List: file.Node.(*ast.ObjectList), Lbrace: token.Pos{Line: 1}}), nil
}

// screen refuses deep nesting, a last setting with no value, which the parser would drop,
// and the slips for which its own messages name no cause.
func screen(text []byte) error {
	s := scanner.New(text)
	var slip error
	s.Error = func(at token.Pos, message string) { // the parser reports any other
		switch message {
		case "illegal char":
			char, _ := utf8.DecodeRune(text[min(at.Offset, len(text)):])
			slip = &Error{Line: at.Line, Message: fmt.Sprintf(`%#U is out of place; put text in straight double quotes, as in "text"`, char)}
		case "illegal char escape":
			slip = &Error{Line: at.Line, Message: `a backslash begins an escape; write \\ for the character itself`}
		}
	}
	var last token.Token
	for depth, labels := 0, 0; ; {
		next := s.Scan()
		if slip != nil {
			return slip
		}
		switch next.Type {
		case token.EOF:
			if last.Type == token.ASSIGN {
				return &Error{Line: last.Pos.Line, Message: "a value must follow ="}
			}
			return nil
		case token.COMMENT:
			continue
		case token.LBRACE, token.LBRACK:
			if last.Text == "" && next.Type == token.LBRACE {
				return &Error{Line: 1, Message: "JSON has no comments; remove what comes before the first brace"}
			}
			depth++
		case token.RBRACE, token.RBRACK:
			depth--
		}
		if labels++; next.Type != token.IDENT && next.Type != token.STRING {
			labels = 0
		}
		if last = next; depth+labels > maxDepth {
			return tooDeep(next.Pos.Line)
		}
	}
}

func tooDeep(line int) error {
	return &Error{Line: line, Message: fmt.Sprintf("values are nested more than %d deep", maxDepth)}
}

func convert(node ast.Node) Value {
	v := Value{Line: node.Pos().Line}
	switch n := node.(type) {
	case *ast.ObjectType:
		v.Kind = Object
		for _, item := range n.List.Items {
			v.Items = append(v.Items, convertItem(item.Keys, item.Val))
		}
	case *ast.ListType:
		v.Kind = List
		for _, item := range n.List {
			v.Items = append(v.Items, convert(item))
		}
	case *ast.LiteralType:
		v.Kind, v.Text = literal(n.Token)
	}
	return v
}

func convertItem(keys []*ast.ObjectKey, node ast.Node) Value {
	v := Value{Kind: Object}
	if len(keys) == 1 {
		v = convert(node)
	} else {
		v.Items = []Value{convertItem(keys[1:], node)}
	}
	_, v.Key = literal(keys[0].Token)
	v.Line = keys[0].Pos().Line
	return v
}

func literal(t token.Token) (Kind, string) {
	switch t.Type {
	case token.BOOL:
		return Bool, t.Text
	case token.FLOAT:
		return Number, t.Text
	case token.NUMBER:
		if n, err := strconv.ParseInt(t.Text, 0, 64); err == nil {
			return Number, strconv.FormatInt(n, 10)
		}
		return Number, t.Text
	default:
		return String, t.Value().(string)
	}
}

// EachFile calls read with path or, if that is a directory, with its .hcl and .json files by name, until one fails.
func EachFile(path string, read func(path string) error) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return read(path)
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if ext := strings.ToLower(filepath.Ext(entry.Name())); err == nil && !entry.IsDir() && (ext == ".hcl" || ext == ".json") {
			err = read(filepath.Join(path, entry.Name()))
		}
	}
	return err
}
