package compose

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/structs"
)

// block is a part of the workload file, or the whole.
type block struct {
	kind, label string
	// lines are HCL, which hclwrite lays out at the end. An inner block is one of them.
	lines []string
	// gap asks for an empty line before the next.
	gap bool
	// warnings gets each of the block's, after prefix.
	warnings *[]string
	prefix   string
}

func newFile(warnings *[]string) *block { return &block{warnings: warnings} }

func (b *block) text() []byte { return hclwrite.Format([]byte(strings.Join(b.lines, "\n") + "\n")) }

func (b *block) add(line string) {
	if b.gap && len(b.lines) > 0 {
		b.lines = append(b.lines, "")
	}
	b.lines, b.gap = append(b.lines, line), false
}

// paragraph sets what follows apart.
func (b *block) paragraph() { b.gap = true }

// nest adds a block that fill writes.
func (b *block) nest(kind, label string, fill func(*block)) {
	inner := &block{kind: kind, label: label, warnings: b.warnings, prefix: b.prefix}
	fill(inner)
	b.add(inner.enclosed())
}

func (b *block) attach(inner *block) {
	b.paragraph()
	b.add(inner.enclosed())
}

func (b *block) enclosed() string {
	head, body := b.kind, strings.Join(b.lines, "\n")
	if b.label != "" {
		head += " " + quote(b.label)
	}
	if strings.Contains(body, "\n") {
		return head + " {\n" + body + "\n}"
	}
	return head + " { " + body + " }"
}

const commentWidth = 110

func (b *block) comment(format string, args ...any) {
	line := "#"
	for word := range strings.FieldsSeq(strings.Map(visible, fmt.Sprintf(format, args...))) {
		if len(line)+len(word) > commentWidth && line != "#" {
			b.add(line)
			line = "#  "
		}
		line += " " + word
	}
	b.add(line)
}

func visible(r rune) rune {
	if !unicode.IsPrint(r) {
		return unicode.ReplacementChar
	}
	return r
}

func (b *block) warn(format string, args ...any) {
	b.comment(format, args...)
	*b.warnings = append(*b.warnings, strings.Map(visible, b.prefix+fmt.Sprintf(format, args...)))
}

// ask is warn for a command, which keeps to one line so that it can be pasted.
func (b *block) ask(why, command string) {
	command = strings.Map(visible, command)
	b.comment("%s:", why)
	b.add("#   " + command)
	*b.warnings = append(*b.warnings, strings.Map(visible, b.prefix+why+": "+command))
}

func (b *block) drop(name, reason string) {
	b.warn("%s", strings.TrimSuffix(name+" is not carried over: "+reason, ": "))
}

func (b *block) set(name, expression string) { b.add(name + " = " + expression) }

func (b *block) setNumber(name string, n int) { b.set(name, strconv.Itoa(n)) }

func (b *block) setDuration(name string, d time.Duration) { b.set(name, quote(d.String())) }

// setText, setList and setMap leave out what is empty.
func (b *block) setText(name, text string) {
	if text != "" {
		b.checkText(name, text)
		b.set(name, quote(text))
	}
}

func (b *block) setList(name string, items []string) {
	if len(items) == 0 {
		return
	}
	b.checkText(name, items...)
	quoted := structs.Each(items, quote)
	if line := strings.Join(quoted, ", "); len(line) <= commentWidth {
		b.set(name, "["+line+"]")
	} else {
		b.set(name, "[\n"+strings.Join(quoted, ",\n")+",\n]")
	}
}

func (b *block) setMap(name string, pairs map[string]string) {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		b.checkText(name+"."+key, key, pairs[key])
		written := key
		if !hclsyntax.ValidIdentifier(key) || slices.Contains([]string{"for", "null", "true", "false"}, key) {
			written = quote(key)
		}
		lines = append(lines, written+" = "+quote(pairs[key]))
	}
	if len(lines) == 1 {
		b.set(name, "{ "+lines[0]+" }")
	} else if len(lines) > 1 {
		b.set(name, "{\n"+strings.Join(lines, "\n")+"\n}")
	}
}

// setContent uses a heredoc, unless that would change the text.
func (b *block) setContent(text string) {
	b.checkText("content", text)
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	isFlush := func(line string) bool { return line != "" && line[0] != ' ' && line[0] != '\t' }
	isAtRisk := func(line string) bool {
		return strings.TrimSpace(line) == "EOT" || strings.TrimRight(line, " \t") != line || strings.Contains(line, "$$") || strings.Contains(line, "%%") ||
			strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && !unicode.IsPrint(r) })
	}
	if !strings.HasSuffix(text, "\n") || !slices.ContainsFunc(lines, isFlush) || slices.ContainsFunc(lines, isAtRisk) {
		b.set("content", quote(text))
		return
	}
	escape := strings.NewReplacer("${", "$${", "%{", "%%{")
	for i, line := range lines {
		if line != "" {
			lines[i] = "      " + escape.Replace(line)
		}
	}
	b.set("content", "<<-EOT\n"+strings.Join(lines, "\n")+"\n    EOT")
}

// checkText warns of the one change that no escape prevents.
func (b *block) checkText(name string, texts ...string) {
	if slices.ContainsFunc(texts, func(text string) bool { return !isComposed(text) }) {
		b.warn("the bytes of %s change, since HCL holds only UTF-8 in Unicode's composed form (NFC)", name)
	}
}

func isComposed(text string) bool { return utf8.ValidString(text) && cty.NormalizeString(text) == text }

func quote(text string) string {
	quoted := string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes())
	// HCL misreads its own escape after another of the same sign.
	return strings.NewReplacer("$$${", `$\u0024{`, "%%%{", `%\u0025{`).Replace(quoted)
}

// verbatim keeps muster from putting a variable in the place of $(NAME).
func verbatim(text string) string { return strings.ReplaceAll(text, "$(", "$$(") }

// size is exact, as Bytes.String is not.
func size(n structs.Bytes) string {
	unit, units := "B", []string{"KiB", "MiB", "GiB"}
	for ; len(units) > 0 && n%1024 == 0; units = units[1:] {
		n, unit = n/1024, units[0]
	}
	return fmt.Sprintf("%d%s", int64(n), unit)
}
