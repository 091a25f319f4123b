package machineconfig

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

// listings maps a subject's name to a function that prints it as lines, for subjects other than files and units.
var listings = map[string]func(*mco.Config) []string{
	"kernelArguments":                func(c *mco.Config) []string { return c.KernelArguments },
	"extensions":                     func(c *mco.Config) []string { return c.Extensions },
	"kernelType":                     func(c *mco.Config) []string { return []string{c.KernelType} },
	"osImageURL":                     func(c *mco.Config) []string { return strings.Fields(c.OSImageURL) },
	"baseOSExtensionsContainerImage": func(c *mco.Config) []string { return strings.Fields(c.ExtensionsImage) },
	"passwd.users":                   listKeys,
	"storage.directories": func(c *mco.Config) (lines []string) {
		for _, dir := range c.Ignition.Storage.Directories {
			lines = append(lines, dir.Path+" (mode "+optional("%#04o", dir.Mode)+")")
		}
		return lines
	},
	"storage.links": func(c *mco.Config) (lines []string) {
		for _, link := range c.Ignition.Storage.Links {
			lines = append(lines, link.Path+" -> "+ptr.Deref(link.Target, ""))
		}
		return lines
	},
}

// listKeys lists the users' SSH keys, each shortened to its last characters, which are enough to identify it.
func listKeys(c *mco.Config) []string {
	const keyBytes, shown = 64, 12
	var lines []string
	for _, user := range c.Ignition.Passwd.Users {
		for _, key := range user.SSHAuthorizedKeys {
			words := strings.Fields(string(key))
			for i, word := range words {
				if len(word) > keyBytes && strings.HasPrefix(word, "AAAA") {
					words[i] = "…" + word[len(word)-shown:]
				}
			}
			lines = append(lines, user.Name+": "+strings.Join(words, " "))
		}
	}
	return lines
}

func passwordHashes(c *mco.Config) []string {
	var hashes []string
	for _, user := range c.Ignition.Passwd.Users {
		if user.PasswordHash != nil {
			hashes = append(hashes, *user.PasswordHash)
		}
	}
	return hashes
}

func (m *poolsPlan) describeListing(cause *model.Cause, prev, next *mco.Config) {
	list := listings[cause.Name]
	if list == nil {
		return
	}
	if cause.Kind == mco.KindPasswd && !slices.Equal(passwordHashes(prev), passwordHashes(next)) {
		cause.Details = append(cause.Details, "the password hash changes")
	}
	was, is := list(prev), list(next)
	if !slices.Equal(was, is) && slices.Equal(slices.Sorted(slices.Values(was)), slices.Sorted(slices.Values(is))) {
		cause.Details = append(cause.Details, "only the order changes, which counts")
	}
	own := func(lines []string) []string {
		return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
			return !m.Assumed && !m.ownContents().lines[line]
		})
	}
	cause.Diff, cause.OwnDiff = m.diffLines(was, is), m.diffLines(own(was), own(is))
}

// diffLines returns the added and removed entries, without hunk headers.
func (m *poolsPlan) diffLines(was, is []string) string {
	text := func(lines []string) string {
		var b strings.Builder
		for _, line := range lines {
			if _, redacted := mco.FindDigest(line); redacted {
				line = "(not in the snapshot)"
			}
			b.WriteString(line + "\n")
		}
		return b.String()
	}
	lines := strings.SplitAfter(m.diff(text(was), text(is), 0), "\n")
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "@@") }), "")
}
