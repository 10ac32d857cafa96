package workload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

// maxDepth bounds nesting. HCL's parsers recurse, and have no bound of their own.
const maxDepth = 32

// templateSequence is the first character of a "${" or "%{" that is not escaped.
type templateSequence byte

func (t templateSequence) Error() string { return t.advice("") }

// advice offers $(NAME) only in the settings where muster replaces it.
func (t templateSequence) advice(setting string) string {
	switch {
	case t == '%':
		return "%{...} has no meaning in a workload file; write %%{...} to pass it on as it is"
	case setting == "command" || setting == "entrypoint" || setting == "env":
		return "${...} has no meaning in a workload file; write $${...} to pass it on to a shell, " +
			"or $(NAME) to have muster put in one of the container's variables"
	}
	return "${...} has no meaning in a workload file; write $${...} to keep it as it is, " +
		"for a program to read. muster puts variables only into command, entrypoint and env"
}

var closerOf = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace: hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack: hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen: hclsyntax.TokenCParen,
}

// body parses the text. At a syntax error it returns nil, and reports only the
// first, since the others mostly follow from it.
func (src *source) body() hcl.Body {
	screen, parse := src.screenHCL, func(text []byte, name string) (*hcl.File, hcl.Diagnostics) {
		return hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	}
	src.json = strings.EqualFold(filepath.Ext(src.name), ".json") || bytes.HasPrefix(bytes.TrimSpace(src.text), []byte("{"))
	if src.json {
		screen, parse = src.screenJSON, hcljson.Parse
	}
	if screen(); len(src.problems) > 0 {
		return nil
	}
	file, diags := parse(src.text, src.name)
	if diags.HasErrors() {
		src.adopt("", diags[:1])
		return nil
	}
	return file.Body
}

// screenJSON relies on the standard scanner, which bounds nesting.
func (src *source) screenJSON() {
	bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(src.text, new(json.RawMessage)))
	if !ok {
		return
	}
	offset, message := max(int(bad.Offset)-1, 0), "this is not valid JSON: "+bad.Error()
	if bytes.HasSuffix(bytes.TrimSpace(src.text[:offset]), []byte(",")) && strings.ContainsRune("]}", rune(src.text[offset])) {
		message = "this is not valid JSON: remove the comma before the closing bracket"
	}
	src.refuse(message, hcl.Range{Start: hcl.Pos{Byte: offset}})
}

// screenHCL refuses all that could make the parser recurse deeply, and the slips
// for which its own messages would mislead.
func (src *source) screenHCL() {
	tokens, diags := hclsyntax.LexConfig(src.text, src.name, hcl.InitialPos)
	var awaited []hclsyntax.TokenType
	setting := "" // of a fleet or a job, in which the token is
	for i, token := range tokens[:len(tokens)-1] {
		if diags.HasErrors() && token.Range.Start.Byte >= diags[0].Subject.Start.Byte {
			break
		}
		if closer, opens := closerOf[token.Type]; opens {
			awaited = append(awaited, closer)
		} else if last := len(awaited) - 1; last >= 0 && token.Type == awaited[last] {
			awaited = awaited[:last]
		}
		if len(awaited) == 1 && token.Type == hclsyntax.TokenIdent {
			setting = string(token.Bytes)
		}
		message := objection(token, tokens[i+1], setting)
		if len(awaited) > maxDepth {
			message = fmt.Sprintf("brackets are nested more than %d deep", maxDepth)
		}
		if message != "" {
			src.refuse(message, token.Range)
			return
		}
	}
	if diags.HasErrors() {
		src.adopt("", diags[:1])
	}
}

func objection(token, next hclsyntax.Token, setting string) string {
	switch token.Type {
	case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
		return templateSequence(token.Bytes[0]).advice(setting)
	case hclsyntax.TokenNumberLit:
		if next.Type == hclsyntax.TokenIdent {
			return fmt.Sprintf(`a value with a unit needs quotes; write "%s%s"`, token.Bytes, next.Bytes)
		}
	case hclsyntax.TokenEqual:
		if next.Type == hclsyntax.TokenCBrace {
			return `a value must follow "="`
		}
	case hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
		hclsyntax.TokenBang, hclsyntax.TokenQuestion, hclsyntax.TokenAnd, hclsyntax.TokenOr,
		hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
		hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
		if token.Type != hclsyntax.TokenMinus || next.Type != hclsyntax.TokenNumberLit {
			return fmt.Sprintf("%q is out of place: a workload file computes nothing, and text needs quotes", token.Bytes)
		}
	}
	return ""
}

// withMapsAsValues returns a body in which each map that was written as a block is an attribute. JSON has one form for both.
func (s *scope) withMapsAsValues(body hcl.Body, settings []setting) hcl.Body {
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		return body
	}
	rewritten := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}, SrcRange: native.SrcRange, EndRange: native.EndRange}
	maps.Copy(rewritten.Attributes, native.Attributes)
	for _, block := range native.Blocks {
		switch known, first := find(settings, block.Type), rewritten.Attributes[block.Type]; {
		case known == nil || !known.isMap:
			rewritten.Blocks = append(rewritten.Blocks, block)
		case first != nil:
			s.src.refuse(s.title+block.Type+" is given twice; join the two", block.TypeRange, first.NameRange)
		case len(block.Labels)+len(block.Body.Blocks) > 0:
			s.refuse(block.TypeRange, `%s holds only names with values; write %[1]s { NAME = "value" }`, block.Type)
		default:
			rewritten.Attributes[block.Type] = &hclsyntax.Attribute{Name: block.Type, NameRange: block.TypeRange, Expr: asMap(block)}
		}
	}
	return rewritten
}

func asMap(block *hclsyntax.Block) hclsyntax.Expression {
	pairs := &hclsyntax.ObjectConsExpr{SrcRange: block.Range()}
	for _, attr := range slices.SortedFunc(maps.Values(block.Body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.NameRange.Start.Byte, b.NameRange.Start.Byte)
	}) {
		key := &hclsyntax.LiteralValueExpr{Val: cty.StringVal(attr.Name), SrcRange: attr.NameRange}
		pairs.Items = append(pairs.Items, hclsyntax.ObjectConsItem{KeyExpr: key, ValueExpr: attr.Expr})
	}
	return pairs
}
