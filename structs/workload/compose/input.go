package compose

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/muster-cluster/muster/internal/textfile"
)

// Bounds on a project. Aliases, variables, ranges, extends and include each let a small file stand for a huge one.
const (
	maxFileBytes     = 1 << 20
	maxExpandedBytes = 16 << 20
	maxValues        = 100_000
	maxDepth         = 64
)

// mapping is YAML in the form that compose-go's packages take.
type mapping = map[string]any

// budget counts what a project has grown to.
type budget struct {
	values, bytes int
	// files has those that were read, since a pipe can be read only once.
	files map[string][]byte
}

func (b *budget) spend(values, bytes int) error {
	b.values, b.bytes = b.values+values, b.bytes+bytes
	if b.values > maxValues || b.bytes > maxExpandedBytes {
		return fmt.Errorf("with its aliases, variables, ranges and other files, the project is over the limit of %d values or %d bytes", maxValues, maxExpandedBytes)
	}
	return nil
}

var errTooLarge = fmt.Errorf("the file is larger than the limit of %d bytes", maxFileBytes)

func (b *budget) readBytes(path string) ([]byte, error) {
	if raw, ok := b.files[path]; ok {
		return raw, b.spend(1, len(raw))
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(raw) > maxFileBytes {
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	if err != nil {
		return nil, err
	}
	b.files[path] = raw
	return raw, b.spend(1, len(raw))
}

// readText keeps the blanks at the ends of lines, which textfile.Read drops, since they may be part of a value.
func (b *budget) readText(path string) ([]byte, error) {
	raw, err := b.readBytes(path)
	if err != nil {
		return nil, err
	}
	if _, err := textfile.Decode(raw); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return textfile.ToUTF8(raw)
}

// document is one of a file's. It replaces, and is not merged with, what earlier ones have at the paths in replaced.
type document struct {
	content  mapping
	replaced [][]string
}

func (b *budget) parseYAML(text []byte) (documents []document, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		walk := tagWalk{budget: b}
		if err := walk.visit(&root, nil, 0); err != nil {
			return nil, err
		}
		doc := document{replaced: slices.Concat(walk.resets, walk.overrides)}
		if err := root.Decode(&doc.content); err != nil {
			return nil, err
		}
		remove(doc.content, walk.resets)
		documents = append(documents, doc)
	}
}

// tagWalk finds the tags !reset and !override, and measures a document before its aliases are expanded.
type tagWalk struct {
	*budget
	resets, overrides [][]string
}

func (w *tagWalk) visit(node *yaml.Node, path []string, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("line %d: values are nested more than %d deep, or an alias holds itself", node.Line, maxDepth)
	}
	if err := w.spend(1, len(node.Value)); err != nil {
		return err
	}
	switch {
	case node.Kind == yaml.AliasNode:
		return w.visit(node.Alias, path, depth+1)
	case node.Tag == "!reset":
		w.resets = append(w.resets, path)
	case node.Tag == "!override":
		w.overrides = append(w.overrides, path)
	}
	for i, child := range node.Content {
		at := path
		if node.Kind == yaml.MappingNode {
			if name := node.Content[i&^1]; name.Kind == yaml.ScalarNode && name.Value != "<<" {
				name.Tag, at = "!!str", append(slices.Clip(path), name.Value)
			}
		} else if node.Kind == yaml.SequenceNode && child.Tag == "!reset" {
			return fmt.Errorf("line %d: !reset is for a key, and not for an item of a list", child.Line)
		}
		if err := w.visit(child, at, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// within returns the mapping at a path, or nil.
func within(m mapping, path ...string) mapping {
	for _, name := range path {
		m, _ = m[name].(mapping)
	}
	return m
}

func remove(m mapping, paths [][]string) {
	for _, path := range paths {
		if last := len(path) - 1; last >= 0 {
			delete(within(m, path[:last]...), path[last])
		}
	}
}

// clone copies a value, and counts it.
func (b *budget) clone(value any) any {
	b.values++
	switch v := value.(type) {
	case mapping:
		copied := mapping{}
		for name, item := range v {
			copied[name] = b.clone(item)
		}
		return copied
	case []any:
		copied := make([]any, len(v))
		for i, item := range v {
			copied[i] = b.clone(item)
		}
		return copied
	case string:
		b.bytes += len(v)
	}
	return value
}
