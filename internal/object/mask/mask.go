// Package mask keeps secrets out of logs, events, statuses, errors, diffs and views. It knows a secret by its place
// in an object, by its value, and by its shape in text. Time and memory are linear in the input.
//
//	To show                                          Use
//	an error or message about objects in hand        Secrets: AddObject for each, then Mask or MaskError
//	any other error or message, or a URL             Error, Text
//	an object                                        Object
//	two states of an object                          Diff; then Secrets.MaskDiff, if values may have been copied
//	a file, a unit or a kernel argument              Contents; for a diff of two versions, Lines
//
// Mask before you truncate or escape a text: half a secret matches no pattern. Masking twice does no harm.
package mask

import "strings"

// Masked stands in for a secret value.
const Masked = "***"

// Text masks what has the shape of a secret in a message: credentials in URLs, password hashes, private keys, tokens,
// data URLs, the values of settings such as password=, and the secret fields of quoted objects.
func Text(message string) string { return byShape(message, false).String() }

// Field is like Text, but masks the whole value if its name, such as an annotation's key, suggests a secret.
func Field(name, value string) string {
	if secrecyOf(name) != public && !noSecret.MatchString(value) {
		return Masked
	}
	return Text(value)
}

// Report is Text for the Machine Config Operator's messages about a node or a pool. It keeps only the first line, as
// the others can quote any file.
func Report(message string) string {
	line, _, _ := strings.Cut(message, "\n")
	return Text(line)
}

// Contents is Text for a configuration file, where "token: two words" is a setting and not prose. Line numbers are
// preserved.
func Contents(file string) string { return byShape(file, true).String() }

// Lines returns a function that masks a line of any of the files. Diff the unmasked files and pass each line through
// it, so that a line whose only change is a password still shows as changed.
func Lines(files ...string) func(line string) string {
	shown := map[string]string{}
	for _, file := range files {
		for line, masked := range byShape(file, true).lines() {
			if masked == line {
				continue
			}
			if other, seen := shown[line]; seen && other != masked {
				masked = Masked
			}
			shown[line] = masked
		}
	}
	return func(line string) string {
		if masked, ok := shown[line]; ok {
			return masked
		}
		return line
	}
}

// Hashes masks password hashes only, for a user who asked to see secrets: reading a hash helps nobody.
func Hashes(text string) string { return cryptHash.ReplaceAllLiteralString(text, Masked) }

// Error returns an error whose text went through Text, and that errors.Is and errors.As see through.
func Error(err error) error { return new(Secrets).MaskError(err) }

type maskedError struct {
	text  string
	cause error
}

func (e *maskedError) Error() string { return e.text }
func (e *maskedError) Unwrap() error { return e.cause }

// HasPrivateKey reports whether a text holds a private key in PEM or PGP armour.
func HasPrivateKey(text string) bool {
	return strings.Contains(text, "PRIVATE KEY") && privateKey.MatchString(text)
}
