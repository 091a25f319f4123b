package redact

import (
	"bytes"
	"encoding/json"
	"path"
	"regexp"
	"strings"

	ign "github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

var (
	// secretArgument matches more than package mask does, as a kernel argument that it misses is saved in plain text.
	secretArgument = regexp.MustCompile(`(?i):.*@|passw|secret|token`)
	// longSalt matches a password hash whose salt is as long as those that tools draw at random.
	longSalt = regexp.MustCompile(`^\$(?:2[abxy]\$\d+\$.{53}|.*\$([\w./+]{12,})\$[^$]+)$`)
	// bareWord matches contents that could be a password and nothing else.
	bareWord = regexp.MustCompile(`^\s*[^\s=]+=*\s*$`)
)

func hasSecretShape(text string) bool { return mask.Contents(text) != text }

// isGuessable reports whether a value of a MachineConfig may hold a secret that a digest would give away, to someone
// who knows the rest of the value and tries short or common passwords.
func isGuessable(v value) bool {
	switch {
	case v.key == kernelArguments:
		return secretArgument.MatchString(v.text) || hasSecretShape(v.text)
	case v.key == "passwordhash":
		// The hash's own salt is not in the snapshot, and would have to be guessed too.
		salt := longSalt.FindStringSubmatch(v.text)
		return salt == nil || salt[1] != "" && salt[1] == strings.ToLower(salt[1])
	case v.key == "source" && strings.HasPrefix(v.text, "data:"):
		return isGuessableFile(v.text, v.parent, v.file)
	case v.key == "hash":
		// It is itself a digest of the contents.
		contents, _ := field(v.file, "contents").(map[string]any)
		return isGuessableFile(textField(contents, "source"), contents, v.file)
	case v.key == "httpproxy", v.key == "httpsproxy":
		return strings.Contains(v.text, "@") || hasSecretShape(v.text)
	case v.key == "source", v.key == "url", v.key == "contents", mask.IsIgnitionStructure(v.key):
		return hasSecretShape(v.text)
	}
	return true
}

func isGuessableFile(source string, resource, entry map[string]any) bool {
	compression := textField(resource, "compression")
	file := &ign.File{Node: ign.Node{Path: path.Clean(textField(entry, "path"))}}
	file.Contents = ign.Resource{Source: &source, Compression: &compression}
	if number := field(entry, "mode"); number != nil {
		mode, _ := json.Number(quote(number)).Int64() // A mode that is not an integer counts as 0: private.
		file.Mode = new(int(mode))
	}
	data, err := mco.Contents(file)
	text := string(data)
	const shortestKey = 100
	switch {
	case err != nil:
		return true
	case len(bytes.TrimSpace(data)) == 0, len(text) >= shortestKey && mask.HasPrivateKey(text):
		return false
	}
	return entry == nil || IsPrivate(file) || path.Ext(file.Path) != ".conf" && bareWord.MatchString(text) ||
		hasSecretShape(text)
}

// IsPrivate reports whether a file's mode or name says that all of it is secret.
func IsPrivate(file *ign.File) bool {
	return !mco.WorldReadable(file) || file.Path == mco.PullSecret || mask.IsSecretFile(file.Path)
}

// needsNoRedaction reports whether the model needs a value's text, and it holds no secret.
func needsNoRedaction(v value) bool {
	parsed := v.key == "source" && strings.HasPrefix(v.text, "data:") &&
		path.Clean(textField(v.file, "path")) == mco.RegistriesConf
	if parsed {
		// Ignore the file's mode: without the text, the plan cannot rule out a drain.
		return !isGuessableFile(v.text, v.parent, map[string]any{"path": mco.RegistriesConf})
	}
	return (v.key == kernelArguments || mask.IsIgnitionStructure(v.key)) && !isGuessable(v)
}
