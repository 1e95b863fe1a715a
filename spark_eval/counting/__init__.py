"""The distributed pass: from audited rows to exact counts."""
