package workload

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/structs"
)

var errNotSingle = errors.New("this must be a single string or number")

// text returns a single value, or refuses the expression.
func (s *scope) text(expr hcl.Expression) (string, bool) {
	text, err := s.src.literal(expr)
	if err != nil {
		s.refuse(expr.Range(), "%v", err)
	}
	return text, err == nil
}

// literal returns a string's value, or a number or a bool as it was written:
// version 1.10 must not reach a process as 1.1.
func (src *source) literal(expr hcl.Expression) (string, error) {
	written := string(expr.Range().SliceBytes(src.text))
	if key, ok := expr.(*hclsyntax.ObjectConsKeyExpr); ok {
		if isBare(key) {
			return written, nil
		}
		return src.literal(key.Wrapped)
	}
	switch value := constant(expr); {
	case value.IsNull() || !value.Type().IsPrimitiveType():
		return "", errNotSingle
	case value.Type() != cty.String:
		return written, nil
	default:
		return value.AsString(), nil
	}
}

// isBare reports whether a key is a word, or words with dots. It is then text, and refers to nothing.
func isBare(key *hclsyntax.ObjectConsKeyExpr) bool {
	_, bare := key.Wrapped.(*hclsyntax.ScopeTraversalExpr)
	return bare
}

// constant returns the value of a literal, and an unknown one for anything else. That of a negative number lacks its sign.
func constant(expr hcl.Expression) cty.Value {
	switch e := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		return e.Val
	case *hclsyntax.UnaryOpExpr:
		if number, ok := e.Val.(*hclsyntax.LiteralValueExpr); ok && e.Op == hclsyntax.OpNegate && number.Val.Type() == cty.Number {
			return number.Val
		}
	case *hclsyntax.TemplateExpr:
		if !slices.ContainsFunc(e.Parts, func(part hclsyntax.Expression) bool { return constant(part).Type() != cty.String }) {
			value, _ := e.Value(nil) // joining strings cannot fail
			return value
		}
	}
	return cty.DynamicVal
}

func isNull(expr hcl.Expression) bool { return constant(expr).IsNull() }

// unescapeTemplate returns what a string in JSON means, and false if that has to be computed.
func unescapeTemplate(text string) (_ string, plain bool) {
	pieces := strings.SplitAfter(text, "{")
	for i, piece := range pieces {
		for _, opener := range []string{"${", "%{"} {
			if before, escaped := strings.CutSuffix(piece, opener[:1]+opener); escaped {
				pieces[i] = before + opener
			} else if strings.HasSuffix(piece, opener) {
				return "", false
			}
		}
	}
	return strings.Join(pieces, ""), true
}

func parseWhole(text string) (int, error) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	switch {
	case math.Abs(n) > math.MaxInt32:
		return 0, fmt.Errorf("%s is out of range", text)
	case err != nil || n != math.Trunc(n):
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return int(n), nil
}

// parseAmount leaves a percentage, and whatever is wrong, to package structs.
func parseAmount(text string) (structs.Amount, error) {
	if n, err := parseWhole(text); err == nil {
		text = strconv.Itoa(n)
	}
	return structs.Amount(text), nil
}

func parseBool(text string) (bool, error) {
	isTrue := strings.EqualFold(text, "true")
	if !isTrue && !strings.EqualFold(text, "false") {
		return false, fmt.Errorf("%q is neither true nor false", text)
	}
	return isTrue, nil
}

// commandAsList keeps a command line whole if only a shell could split it.
func commandAsList(line string) []string {
	if strings.ContainsAny(line, "\"'`\\$|&;<>()*?~#\n") {
		return []string{"sh", "-c", line}
	}
	return strings.Fields(line)
}

func wordsAsList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

var escapeTemplate = strings.NewReplacer("${", "$${", "%{", "%%{")

func quoteList(items []string) string {
	quoted := structs.Each(items, func(item string) string { return strconv.Quote(escapeTemplate.Replace(item)) })
	return "[" + strings.Join(quoted, ", ") + "]"
}
