package grammar

import "fmt"

// formats has the text, without quotes, of each format of string that can be enforced.
var formats = map[string]*Grammar{
	"date":      date,
	"time":      timeOfDay,
	"date-time": Sequence(date, Literal("T"), timeOfDay),
	"uuid":      Sequence(hex(8), Repeat(Sequence(Literal("-"), hex(4)), 3, 3), Literal("-"), hex(12)),
}

// Dates and times are those of RFC 3339, without the year 0 and leap seconds, which many programs cannot read.
var (
	year     = Either(Sequence(pairs(1, 99, 1), pairs(0, 99, 1)), Sequence(Literal("00"), pairs(1, 99, 1)))
	leapYear = Either(Sequence(pairs(0, 99, 1), pairs(4, 96, 4)), Sequence(pairs(4, 96, 4), Literal("00")))
	date     = Either(
		Sequence(year, Literal("-"), Either(
			Sequence(Literal("01-", "03-", "05-", "07-", "08-", "10-", "12-"), pairs(1, 31, 1)),
			Sequence(Literal("04-", "06-", "09-", "11-"), pairs(1, 30, 1)),
			Sequence(Literal("02-"), pairs(1, 28, 1)),
		)),
		Sequence(leapYear, Literal("-02-29")),
	)

	hourAndMinute = Sequence(pairs(0, 23, 1), Literal(":"), pairs(0, 59, 1))
	timeOfDay     = Sequence(
		hourAndMinute, Literal(":"), pairs(0, 59, 1),
		Optional(Literal("."), Run(digits, 1, 9)),
		Either(Literal("Z"), Sequence(Literal("+", "-"), hourAndMinute)),
	)
)

// pairs matches the numbers from first to last at intervals of stride, each with two digits.
func pairs(first, last, stride int) *Grammar {
	var texts []string
	for n := first; n <= last; n += stride {
		texts = append(texts, fmt.Sprintf("%02d", n))
	}
	return Literal(texts...)
}

func hex(count int) *Grammar { return Run(hexDigits, count, count) }
