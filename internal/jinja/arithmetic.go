package jinja

import (
	"math"
	"slices"
)

// operate applies one of + - * / // % and **.
func (r *renderer) operate(operator string, a, b Value) Value {
	switch {
	case operator == "+" && !isNumber(a):
		return r.add(a, b)
	case operator == "*" && !isNumber(a):
		return r.repeat(a, sizeOf(b))
	case operator == "*" && !isNumber(b):
		return r.repeat(b, sizeOf(a))
	case operator == "%" && is[Text](a):
		return r.formatPercent(a.(Text), b)
	}
	return r.calculate(operator, a, b)
}

// add joins two texts, two lists or two tuples.
func (r *renderer) add(a, b Value) Value {
	switch {
	case is[Text](a) && is[Text](b):
		return r.concat(a.(Text), b.(Text))
	case isText(a) && isText(b):
		return markup{r.concat(r.escapeHTML(a).Text, r.escapeHTML(b).Text)}
	case is[List](a) && is[List](b):
		return r.appendList(a.(List), b.(List))
	case is[tuple](a) && is[tuple](b):
		return tuple(r.appendList(List(a.(tuple)), List(b.(tuple))))
	}
	checkDefined(b)
	failOn(a, "be added to one of type "+typeName(b))
	return nil
}

func (r *renderer) repeat(value Value, count int) Value {
	count = max(count, 0)
	items, _ := itemsOf(value)
	r.reserve(int64(len(items))*int64(count), slotBytes)
	r.spend(len(items) * count / itemsPerCopy)
	switch v := value.(type) {
	case Text:
		return r.repeatText(v, count)
	case List:
		return slices.Repeat(v, count)
	case tuple:
		return slices.Repeat(v, count)
	}
	failOn(value, "be repeated")
	return nil
}

func (r *renderer) repeatText(text Text, count int) Text {
	b := r.newBuilder()
	b.grow(int64(len(text.text)) * int64(count))
	for range count {
		b.write(text)
	}
	return b.result()
}

// calculate applies an operator to two numbers.
func (r *renderer) calculate(operator string, a, b Value) Value {
	r.spend(1)
	m, aIsInteger := asInteger(a)
	n, bIsInteger := asInteger(b)
	x, y := floatOf(a), floatOf(b)
	divides := operator == "/" || operator == "//" || operator == "%"
	if divides && y == 0 {
		fail("division by zero")
	}
	if aIsInteger && bIsInteger {
		return r.calculateIntegers(operator, m, n)
	}
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "**":
		unsupported("a power of floats") // Go's can differ from C's in the last digit.
	}
	r.spend(floatConversion)
	quotient, remainder := divideFloats(x, y)
	if operator == "//" {
		return quotient
	}
	return remainder
}

// divideFloats is Python's divmod, whose remainder has the sign of y.
func divideFloats(x, y float64) (quotient, remainder float64) {
	remainder = math.Mod(x, y)
	quotient = math.Round((x - remainder) / y)
	if remainder != 0 && (remainder < 0) != (y < 0) {
		remainder += y
		quotient--
	}
	if quotient == 0 {
		quotient = math.Copysign(0, x/y)
	}
	return quotient, math.Copysign(remainder, y)
}

func (r *renderer) calculateIntegers(operator string, m, n int64) Value {
	switch operator {
	case "+":
		return subtractIntegers(m, negate(n))
	case "-":
		return subtractIntegers(m, n)
	case "*":
		return multiplyIntegers(m, n)
	case "/":
		if math.Abs(float64(m)) >= 1<<53 || math.Abs(float64(n)) >= 1<<53 {
			unsupported("dividing integers of more than 53 bits with /")
		}
		return float64(m) / float64(n)
	case "**":
		return r.power(m, n)
	}
	if m == math.MinInt64 && n == -1 {
		failOverflow()
	}
	// Python rounds the quotient down, where Go rounds it towards zero.
	quotient, remainder := m/n, m%n
	if remainder != 0 && (remainder < 0) != (n < 0) {
		quotient--
		remainder += n
	}
	if operator == "//" {
		return quotient
	}
	return remainder
}

func (r *renderer) power(base, exponent int64) int64 {
	if exponent < 0 {
		unsupported("a negative exponent")
	}
	result := int64(1)
	for range exponent {
		r.spend(1)
		result = multiplyIntegers(result, base)
	}
	return result
}

func subtractIntegers(m, n int64) int64 {
	difference := m - n
	hasWrapped := (difference < m) != (n > 0)
	if hasWrapped {
		failOverflow()
	}
	return difference
}

func negate(n int64) int64 {
	return subtractIntegers(0, n)
}

func multiplyIntegers(m, n int64) int64 {
	product := m * n
	hasWrapped := m != 0 && product/m != n
	negatesLeast := m == -1 && n == math.MinInt64 // The division wraps too, and so hides this case.
	if hasWrapped || negatesLeast {
		failOverflow()
	}
	return product
}

func failOverflow() {
	unsupported("an integer of more than 64 bits")
}
