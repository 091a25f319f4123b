package machineconfig

import (
	"regexp"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
)

// namedRegistry matches where the reason for a drain quotes registries.conf.
var namedRegistry = regexp.MustCompile(`(?:^registry|mirror) [^\s,]+`)

// maskLines returns a function that masks a line of either version of a file.
func (c *forecast) maskLines(old, text string) func(string) string {
	if c.ShowSecrets {
		return mask.Hashes
	}
	return mask.Lines(old, text)
}

// ownDrainReason masks, in a drain reason, each registry and mirror that the user's files do not mention.
func (m *poolsPlan) ownDrainReason(reason string) string {
	if reason == "" || m.Assumed {
		return reason
	}
	var written strings.Builder
	for _, e := range m.Edits {
		if e.Generates() && e.By == "" {
			written.WriteString(specText(e.File) + specText(e.Base))
		}
	}
	for _, file := range m.ownContents().files[mco.RegistriesConf] {
		// A file that does not decode is treated as empty.
		data, _ := mco.Contents(file)
		written.Write(data)
	}
	return namedRegistry.ReplaceAllStringFunc(reason, func(match string) string {
		kind, name, _ := strings.Cut(match, " ")
		if strings.Contains(written.String(), name) {
			return match
		}
		return kind + " " + mask.Masked
	})
}
