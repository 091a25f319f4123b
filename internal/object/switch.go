package object

import "strings"

// A Switch is the boolean value of an annotation, a label, a ConfigMap key or an environment variable.
type Switch int

const (
	// Unclear is anything but a yes or a no, the empty text included. It is never consent, and never lifts a
	// protection.
	Unclear Switch = iota
	// Yes is true, yes, on or 1.
	Yes
	// No is false, no, off or 0.
	No
)

// SwitchWords tells a user what to write instead of an unclear value.
const SwitchWords = `"true" or "false"`

// ParseSwitch reads a switch, whatever its case and the space around it.
func ParseSwitch(text string) Switch {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return Yes
	case "false", "no", "off", "0":
		return No
	}
	return Unclear
}

// IsYes reports whether a switch gives consent.
func IsYes(text string) bool { return ParseSwitch(text) == Yes }
