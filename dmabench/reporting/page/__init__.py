"""The HTML page of `report`. Each section is a module that turns results into blocks."""
