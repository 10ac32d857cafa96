package compose

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
)

// maxInlineBytes leaves room in a workload file for several configs. A larger one is mounted.
const maxInlineBytes = 128 << 10

func (c *converter) readConfig(name string) error {
	config, ok := c.configs[name]
	if !ok {
		return fmt.Errorf("%q is not among the configs", name)
	}
	content := config.Content
	if config.Environment != "" {
		if content, ok = c.env[config.Environment]; !ok {
			return fmt.Errorf("%s is the variable %s, which is not set", name, config.Environment)
		}
	} else if config.File != "" {
		if isDir(config.File) {
			return nil
		}
		raw, err := c.readBytes(config.File)
		if err != nil && !errors.Is(err, errTooLarge) {
			return err
		}
		if content = string(raw); err != nil || len(raw) > maxInlineBytes || !isComposed(content) {
			return nil
		}
	}
	c.contents[name] = content
	return c.spend(1, len(content))
}

func (s *service) writeConfigs() {
	s.keys.open("configs")
	s.paragraph()
	for i, given := range s.Configs {
		keys, config := s.keys.item("configs", i), s.all.configs[given.Source]
		keys.takeEach("source", "target")
		s.all.keys.at("configs", given.Source).takeEach("file", "content", "environment", "external", "name")
		target := path.Join("/", cmp.Or(given.Target, given.Source))
		content, isText := s.all.contents[given.Source]
		switch {
		case bool(config.External):
			s.drop("configs", fmt.Sprintf("%s is external; put it in KV, and add a file with kv at %s", given.Source, target))
		case config.File != "" && (!isText || s.covering(target) != ""):
			s.writeMount(target, config.File, true)
		default:
			s.writeFile("configs", target, keys, given.Mode, func(b *block) {
				b.setContent(content)
				if info, err := os.Stat(config.File); err == nil && info.Mode()&0o111 != 0 && given.Mode == nil {
					b.set("executable", "true")
				}
			})
		}
	}
}

func (s *service) writeFile(list, target string, keys *key, mode *types.FileMode, fill func(*block)) {
	if outer := s.covering(target); outer != "" {
		s.drop(list, fmt.Sprintf("%s would be hidden by %s; put it elsewhere", target, outer))
		return
	}
	s.covered = append(s.covered, target)
	s.nest("file", target, func(b *block) {
		if fill(b); mode != nil && *mode&^0o777 == 0 {
			keys.take("mode")
			b.setText("mode", fmt.Sprintf("%04o", int64(*mode)))
		}
	})
}

// writeSecrets never opens a secret's file.
func (s *service) writeSecrets() error {
	s.keys.open("secrets")
	for i, given := range s.Secrets {
		if _, ok := s.all.secrets[given.Source]; !ok {
			return fmt.Errorf("%q is not among the secrets", given.Source)
		}
		keys, target := s.keys.item("secrets", i), path.Clean(cmp.Or(given.Target, given.Source))
		keys.takeEach("source", "target")
		if !path.IsAbs(target) {
			target = path.Join("/run/secrets", target)
		}
		s.askForSecret(given.Source)
		s.writeFile("secrets", target, keys, given.Mode, func(b *block) { b.setText("secret", s.all.secretName(given.Source)) })
	}
	return nil
}

// secretName keeps an external secret's own, which other projects may share.
func (c *converter) secretName(source string) string {
	if secret := c.secrets[source]; secret.External {
		return cmp.Or(secret.Name, source)
	}
	return c.name + "/" + source
}

func (s *service) askForSecret(source string) {
	if slices.Contains(s.all.asked, source) {
		return
	}
	s.all.asked = append(s.all.asked, source)
	s.all.keys.at("secrets", source).takeEach("file", "environment", "external")
	secret, put := s.all.secrets[source], "muster secret put -raw "+shellWord(s.all.secretName(source))
	switch {
	case bool(secret.External):
		s.all.keys.take("secrets", source, "name")
		put += " -"
	case secret.File != "":
		put += " " + shellWord("@"+secret.File)
	case s.all.options.Env[secret.Environment] == "": // it is in .env, or nowhere
		put = strings.Replace(put, " -raw", "", 1)
	default:
		put = fmt.Sprintf(`printf %%s "${%s:?}" | %s -`, strings.Map(inShellName, secret.Environment), put)
	}
	s.ask("store the secret "+source+" first", put)
}

func placeholderOf(secret string) string { return "<the secret " + secret + ">" }

// secretsIn lists those whose variables have been put into some texts.
func (c *converter) secretsIn(texts ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.secrets)), func(name string) bool { return !strings.Contains(strings.Join(texts, "\n"), placeholderOf(name)) })
}

func variableOf(secret string) string {
	return "SECRET_" + strings.ToUpper(strings.Map(inShellName, secret))
}

// withSecrets is verbatim for a setting in which muster replaces variables. writeEnv sets those.
func (c *converter) withSecrets(text string) string {
	text = verbatim(text)
	for _, name := range c.secretsIn(text) {
		text = strings.ReplaceAll(text, placeholderOf(name), "$("+variableOf(name)+")")
	}
	return text
}

func inShellName(r rune) rune {
	if isLowerOrDigit(r) || 'A' <= r && r <= 'Z' {
		return r
	}
	return '_'
}

func shellWord(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return inShellName(r) != r && !strings.ContainsRune("@/.-", r) }) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
