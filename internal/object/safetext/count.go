package safetext

import (
	"fmt"
	"strconv"
	"strings"
)

// Count returns "1 node" or "3 nodes", for a noun whose plural adds an s.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// List joins names for a sentence, and counts those past the limit.
func List(names []string, limit int) string {
	switch {
	case len(names) > limit+1:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
	case len(names) > 1:
		return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
	}
	return strings.Join(names, "")
}

// Plural chooses between a singular and a plural.
func Plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// FirstLines cuts lines to the limit, and counts the rest.
func FirstLines(lines []string, limit int) []string {
	if len(lines) <= limit {
		return lines
	}
	return append(lines[:limit:limit], "… and "+Count(len(lines)-limit, "more line"))
}

// Lines splits text into lines without their ends.
func Lines(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }
