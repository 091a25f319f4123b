package advice

import (
	"bytes"
	"encoding/base64"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	ign "github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/generators"
)

// maxChecked bounds the bytes that one call of Contents decodes. What lies past it is not checked.
const maxChecked = mco.MaxContents

// inspection holds the state of one call of Contents.
type inspection struct {
	warnings
	version mco.Version
	next    *mco.Config
	left    int
	// dropins holds, by unit, the drop-ins that are written as files. named holds the words in all units, to find
	// references to other units. Both are built on demand.
	dropins map[string][]*ign.File
	named   map[string]bool
}

// read returns a file's contents, and whether they are known. It reports no error: unreadable contents are either
// redacted in a snapshot, or already reported as a failure.
func (w *inspection) read(file *ign.File) ([]byte, bool) {
	if file == nil || w.left <= 0 {
		return nil, false
	}
	data, err := mco.Contents(file)
	if w.left -= len(data); errors.Is(err, mco.ErrTooLarge) {
		w.left = 0
	}
	return data, err == nil && !generators.IsPrediction(string(data))
}

// Contents looks for mistakes in the files, units and kernel arguments that an update changes. No message quotes a
// file's contents, except for individual kubelet settings.
func Contents(v mco.Version, prev, next *mco.Config, outcome mco.Outcome) []Warning {
	w := &inspection{version: v, next: next, left: maxChecked}
	for _, change := range outcome.Changes {
		switch config := lastOrigin(next, change.Subject); {
		case change.Op == mco.Removed, next.Rewrites(change.Subject):
		case change.Kind == mco.KindUnit:
			w.checkUnit(config, next.Unit(change.Name))
		case change.Kind == mco.KindFile:
			file := next.File(change.Name)
			w.checkNameAndMode(config, file)
			if data, ok := w.read(file); ok {
				w.checkFile(config, file, data)
			}
		}
	}
	const off = "selinux=0"
	if slices.Contains(arguments(next), off) && !slices.Contains(arguments(prev), off) {
		w.add(SELinuxOff, lastOrigin(next, mco.Subject{Kind: mco.KindOS, Name: "kernelArguments"}),
			"a node that has run with %s must be reprovisioned, even after a revert; "+
				"for permissive mode use enforcing=0", off)
	}
	return w.list
}

func arguments(c *mco.Config) []string { return strings.Fields(strings.Join(c.KernelArguments, " ")) }

var selinuxDisabled = regexp.MustCompile(`(?m)^\s*SELINUX=disabled\b`)

// suffixes holds the directories whose program reads only the files with one suffix.
var suffixes = map[string]string{
	"/etc/sysctl.d": ".conf", "/etc/modules-load.d": ".conf", "/etc/modprobe.d": ".conf", "/etc/tmpfiles.d": ".conf",
	"/etc/ssh/sshd_config.d": ".conf", "/etc/systemd/journald.conf.d": ".conf", "/etc/systemd/system.conf.d": ".conf",
	"/etc/NetworkManager/conf.d": ".conf", "/etc/security/limits.d": ".conf", mco.RegistriesConf + ".d": ".conf",
	mco.RegistriesDir: ".yaml", "/etc/udev/rules.d": ".rules", "/etc/audit/rules.d": ".rules",
}

// checkNameAndMode warns of a file that its program ignores because of its name or its mode.
func (w *inspection) checkNameAndMode(config string, file *ign.File) {
	dir, mode := path.Dir(file.Path), ptr.Deref(file.Mode, 0o644)
	suffix := suffixes[dir]
	if unitOfDropin(file.Path) != "" {
		suffix = ".conf"
	}
	switch {
	case !strings.HasSuffix(file.Path, suffix):
		w.add(Ignored, config, "%s is never read, as only names that end in %s count there; rename it",
			file.Path, suffix)
	case dir == "/etc/sudoers.d" && strings.Contains(path.Base(file.Path), "."):
		w.add(Ignored, config, "sudo passes over %s, whose name has a dot; rename it", file.Path)
	case dir == "/etc/NetworkManager/system-connections" && mode&0o077 != 0:
		w.add(Ignored, config, "NetworkManager passes over %s, which others than root may read; give it the mode 0600",
			file.Path)
	case dir == "/etc/NetworkManager/dispatcher.d" && (mode&0o100 == 0 || mode&0o022 != 0):
		w.add(Ignored, config,
			"NetworkManager runs %s only if it is executable, and root alone may write it; give it the mode 0755",
			file.Path)
	}
}

func (w *inspection) checkFile(config string, file *ign.File, data []byte) {
	header, _, _ := strings.Cut(ptr.Deref(file.Contents.Source, ""), ",")
	if !strings.HasSuffix(header, ";base64") && isEncodedText(data) {
		w.add(StillEncoded, config, "%s is written as base64 text, as its source does not say that it is encoded; "+
			"start the source with data:;base64,", file.Path)
	}
	if bytes.HasPrefix(data, []byte("\x1f\x8b\x08")) && strings.HasPrefix(file.Path, "/etc/") &&
		!strings.HasSuffix(file.Path, "gz") {
		w.add(StillEncoded, config, "%s is written as gzip data; set contents.compression to gzip", file.Path)
	}
	if file.Path == "/etc/selinux/config" && selinuxDisabled.Match(data) {
		w.add(SELinuxOff, config, "a node that has run with SELINUX=disabled in %s must be reprovisioned, "+
			"even after a revert; use permissive", file.Path)
	}
	if unit := unitOfDropin(file.Path); unit != "" {
		w.checkService(config, unit)
	} else if path.Dir(file.Path)+"/" == mco.UnitDir {
		w.checkService(config, path.Base(file.Path))
	}
	if line, _, _ := bytes.Cut(data, []byte("\n")); bytes.HasPrefix(line, []byte("#!")) &&
		bytes.HasSuffix(line, []byte("\r")) {
		w.add(WillNotRun, config,
			"the script %s has Windows line ends, so its interpreter is not found; save it with LF", file.Path)
	}
	if program, fault := refusal(file.Path, data); fault != "" {
		w.add(RejectedFile, config, "%s refuses %s: %s", program, file.Path, fault)
	} else if key, table := misplacedKey(file.Path, data); key != "" {
		w.add(Ignored, config, "CRI-O passes over %s in %s; move it %s", key, file.Path, table)
	}
}

// isEncodedText reports whether the data is lines of text in base64, and not just a token that looks like it.
func isEncodedText(data []byte) bool {
	text, err := base64.StdEncoding.DecodeString(string(data))
	return err == nil && utf8.Valid(text) && bytes.ContainsAny(text, " \n") && len(text) >= 8 &&
		!bytes.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && !unicode.IsSpace(r) })
}
