"""Who a station is: its CNPJ, brand and names, and who took over its site."""
