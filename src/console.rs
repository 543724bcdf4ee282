//! Text for the boot console, without `core::fmt`, which is larger than a whole run-once stage.

/// Somewhere to print.
pub trait Console {
    /// Sends one byte, or drops it if the device does not take it in time.
    fn byte(&mut self, byte: u8);

    /// Prints text, with a carriage return before each line feed.
    fn text(&mut self, text: &str) -> &mut Self {
        for byte in text.bytes() {
            if byte == b'\n' {
                self.byte(b'\r');
            }
            self.byte(byte);
        }
        self
    }

    /// Prints a number in decimal.
    fn decimal(&mut self, number: u32) -> &mut Self {
        if number >= 10 {
            self.decimal(number / 10);
        }
        self.byte(b'0' + (number % 10) as u8);
        self
    }

    /// Prints a number's hexadecimal digits, as many as the register width gives.
    fn hex(&mut self, mut number: usize) -> &mut Self {
        for _ in 0..usize::BITS / 4 {
            number = number.rotate_left(4);
            self.byte(hex_digit(number as u8));
        }
        self
    }
}

/// The digit for a number's low four bits.
#[inline(always)]
pub fn hex_digit(number: u8) -> u8 {
    let digit = number & 0xf;
    digit + if digit < 10 { b'0' } else { b'a' - 10 }
}

#[cfg(test)]
impl Console for String {
    fn byte(&mut self, byte: u8) {
        self.push(byte.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_text_and_numbers() {
        let mut line = String::new();
        line.decimal(0).text(" ").decimal(u32::MAX).text(" ").hex(0x9af).text("\n");
        assert_eq!(line, "0 4294967295 00000000000009af\r\n");
    }
}
