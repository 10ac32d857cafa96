package workload

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// HCL's parsers recurse at brackets and at operators, and have no bound of their own.
const (
	maxDepth     = 32
	maxOperators = 256
)

const directiveAdvice = "%{...} takes only if and for; write %%{...} to pass it on as it is"

// interpolationAdvice is for a "${" that is meant for another program. It offers $(NAME) only in the settings where muster replaces it.
func interpolationAdvice(setting string) string {
	const rule = "${...} takes var.NAME, local.NAME and functions; "
	if setting == "command" || setting == "entrypoint" || setting == "env" {
		return rule + "write $${...} to pass it on to a shell, or $(NAME) to have muster put in one of the container's variables"
	}
	return rule + "write $${...} to keep it as it is, for a program to read. " +
		"muster puts a container's variables only into command, entrypoint and env"
}

var closerOf = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:          hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:          hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:          hclsyntax.TokenCParen,
	hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
	hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

var operators = []hclsyntax.TokenType{
	hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
	hclsyntax.TokenBang, hclsyntax.TokenQuestion, hclsyntax.TokenAnd, hclsyntax.TokenOr,
	hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
	hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq,
}

// screener goes through a text's tokens before the parser does.
type screener struct {
	tokens hclsyntax.Tokens
	// at is the index of the token in hand.
	at int
	// levels has the text itself, and then each bracket that is open.
	levels []level
	// directives counts the %{if} and %{for} that are open.
	directives int
	// setting is that of a fleet or a job, in which the token is.
	setting string
	// words are those that have a meaning by themselves, which includes what any loop so far has named.
	words map[string]bool
}

type level struct {
	closer hclsyntax.TokenType
	// operators counts those of the value in hand.
	operators int
}

type lexer func(text []byte, name string, start hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

// screen refuses all that could make the parser recurse deeply, and the slips
// for which its own messages would mislead. It returns only the first.
func screen(lex lexer, text []byte, start hcl.Pos, setting string) hcl.Diagnostics {
	tokens, diags := lex(text, "", start)
	s := screener{
		tokens: tokens, levels: []level{{closer: hclsyntax.TokenEOF}}, setting: setting,
		words: map[string]bool{"true": true, "false": true, "null": true, "if": true, "in": true},
	}
	for s.at = range len(tokens) - 1 {
		token := tokens[s.at]
		if diags.HasErrors() && token.Range.Start.Byte >= diags[0].Subject.Start.Byte {
			break
		}
		s.noteWord()
		if message := cmp.Or(s.slip(), s.excess()); message != "" {
			return objectionAt(token.Range, "%s", message)
		}
	}
	return diags[:min(len(diags), 1)]
}

// near returns a token by its distance from the one in hand. Beyond either end it is the EOF.
func (s *screener) near(distance int) hclsyntax.Token {
	if i := s.at + distance; i >= 0 && i < len(s.tokens) {
		return s.tokens[i]
	}
	return s.tokens[len(s.tokens)-1]
}

func (s *screener) is(distance int, types ...hclsyntax.TokenType) bool {
	return slices.Contains(types, s.near(distance).Type)
}

// word is empty for any token but an identifier.
func (s *screener) word(distance int) string {
	if !s.is(distance, hclsyntax.TokenIdent) {
		return ""
	}
	return string(s.near(distance).Bytes)
}

func (s *screener) noteWord() {
	switch word := s.word(0); {
	case word == "":
	case s.word(-1) == "for" || s.word(-3) == "for" && s.is(-1, hclsyntax.TokenComma):
		s.words[word] = true
	case len(s.levels) == 2 && s.is(1, hclsyntax.TokenEqual, hclsyntax.TokenOBrace, hclsyntax.TokenOQuote):
		s.setting = word
	}
}

// excess follows the nesting, and says if it has gone too far.
func (s *screener) excess() string {
	token, current := s.near(0), &s.levels[len(s.levels)-1]
	isSign := s.is(0, hclsyntax.TokenMinus) && s.is(1, hclsyntax.TokenNumberLit) && s.is(-1, hclsyntax.TokenColon)
	switch {
	case s.is(0, hclsyntax.TokenEqual, hclsyntax.TokenComma):
		current.operators = 0
	case s.is(0, hclsyntax.TokenOBrack) || s.is(0, operators...) && !isSign:
		if current.operators++; current.operators > maxOperators {
			return fmt.Sprintf("a value has more than %d operators; split it among locals", maxOperators)
		}
	case s.is(0, hclsyntax.TokenTemplateControl):
		if keyword := s.word(s.following()); keyword == "if" || keyword == "for" {
			s.directives++
		} else if keyword != "else" {
			s.directives = max(s.directives-1, 0)
		}
	}
	if closer, opens := closerOf[token.Type]; opens {
		s.levels = append(s.levels, level{closer: closer})
	} else if token.Type == current.closer {
		s.levels = s.levels[:len(s.levels)-1]
	}
	if len(s.levels)-1+s.directives > maxDepth {
		return fmt.Sprintf("brackets are nested more than %d deep", maxDepth)
	}
	return ""
}

// following returns the distance to the next token that is no line end.
func (s *screener) following() int {
	distance := 1
	for s.is(distance, hclsyntax.TokenNewline) {
		distance++
	}
	return distance
}

func (s *screener) slip() string {
	switch token := s.near(0); {
	case s.is(0, hclsyntax.TokenTemplateInterp) && len(s.levels) == 1 && s.is(-1, hclsyntax.TokenOQuote, hclsyntax.TokenQuotedLit) && s.inLabel():
		return `a label is not computed; give a plain one, and in the block name = "${...}"`
	case s.is(0, hclsyntax.TokenTemplateInterp) && !s.beginsValue(s.following()):
		return interpolationAdvice(s.setting)
	case s.is(0, hclsyntax.TokenTemplateControl) && !slices.Contains([]string{"if", "else", "endif", "for", "endfor"}, s.word(s.following())):
		return directiveAdvice
	case s.is(0, hclsyntax.TokenNumberLit) && s.word(1) != "" && s.word(1) != "if":
		return fmt.Sprintf(`a value with a unit needs quotes; write "%s%s"`, token.Bytes, s.word(1))
	case s.is(0, hclsyntax.TokenEqual) && s.is(1, hclsyntax.TokenCBrace):
		return `a value must follow "="`
	case s.is(0, operators...) && s.lacksOperand():
		return fmt.Sprintf("%q is out of place: it has no value to work on, and text needs quotes", token.Bytes)
	}
	return ""
}

// inLabel reports whether the quoted text in hand follows the type of a block.
func (s *screener) inLabel() bool {
	return s.is(-1, hclsyntax.TokenOQuote) && s.word(-2) != "" || s.is(-2, hclsyntax.TokenOQuote) && s.word(-3) != ""
}

// beginsValue tells what can be computed from a shell's ${HOME}, ${1} or ${#list}.
func (s *screener) beginsValue(distance int) bool {
	switch word := s.word(distance); {
	case word == "var" || word == "local":
		return s.words[word] || s.is(distance+1, hclsyntax.TokenDot, hclsyntax.TokenOBrack)
	case word != "":
		return s.words[word] || s.is(distance+1, hclsyntax.TokenOParen)
	case s.is(distance, hclsyntax.TokenNumberLit):
		return s.is(distance+1, operators...)
	case s.is(distance, hclsyntax.TokenBang, hclsyntax.TokenMinus):
		return !s.is(distance+1, operators...) && s.beginsValue(distance+1)
	}
	return s.is(distance, hclsyntax.TokenOParen, hclsyntax.TokenOBrack, hclsyntax.TokenOBrace, hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc)
}

// lacksOperand finds the operators of unquoted text, as in /srv/data, library/nginx or 50%.
func (s *screener) lacksOperand() bool {
	isSplat := s.is(0, hclsyntax.TokenStar) && (s.is(-1, hclsyntax.TokenDot) || s.is(-1, hclsyntax.TokenOBrack) && s.is(1, hclsyntax.TokenCBrack))
	switch before := s.word(-1); {
	case isSplat:
		return false
	case before != "" && !s.words[before] && !s.is(-2, hclsyntax.TokenDot):
		return true
	case s.is(-1, hclsyntax.TokenEqual, hclsyntax.TokenComma, hclsyntax.TokenOBrack) && !s.is(0, hclsyntax.TokenMinus, hclsyntax.TokenBang):
		return true
	}
	next := s.following()
	return s.is(next, hclsyntax.TokenComma, hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenEOF) ||
		next > 1 && s.is(next+1, hclsyntax.TokenEqual, hclsyntax.TokenOBrace)
}
