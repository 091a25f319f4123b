// Package spelling distinguishes a misspelt key from an unrelated key that the user has added.
package spelling

import (
	"strings"
	"unicode"
)

// MaxDistance is the edit distance at which two words count as unrelated.
const MaxDistance = 3

// NormalizeKey drops the case and the separators in which max_disruption, maxDisruption and MAX-DISRUPTION differ.
func NormalizeKey(key string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("-_.", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}

// EditDistance counts the letters of normalized keys that are added, dropped, changed, or swapped with their neighbour,
// up to MaxDistance.
func EditDistance(written, known string) int {
	a, b := NormalizeKey(written), NormalizeKey(known)
	if max(len(a)-len(b), len(b)-len(a)) >= MaxDistance {
		return MaxDistance
	}
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return min(d[len(a)][len(b)], MaxDistance)
}
